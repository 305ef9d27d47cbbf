"""Well-framed views of discs, such as pass the quality gate."""

import math

from numpy.random import Generator

from vcdr_dicom.arrays import Pixels
from vcdr_dicom.training import artefacts, augment
from vcdr_dicom.training.augment import log_uniform
from vcdr_dicom.training.examples import Example
from vcdr_dicom.training.samples.base import Labels, Samples


class RiskSamples(Samples):
    def can_use(self, example: Example) -> bool:
        return not math.isnan(self.risk_target(example))

    def make(self, rng: Generator, example: Example) -> tuple[Pixels, Labels]:
        view = self.around_disc(rng, example, shift=0.04, zoom=0.09)
        diameter = self.stage.size * example.diameter_px / view.side_px
        pixels = augment.recolour(rng, view.render(example.pixels), 1.1)
        # Diseased eyes in the training sets are often hazy: blur must not come to mean glaucoma.
        if rng.random() < 0.3:
            pixels = augment.blur(rng, pixels, diameter * log_uniform(rng, 0.006, 0.035))
        if rng.random() < 0.6:
            pixels = augment.cheap_sensor(rng, pixels, log_uniform(rng, 0.35, 1))
        if rng.random() < 0.35:
            pixels = artefacts.field_edge(rng, pixels, 0.53 * diameter)
        return pixels, {"risk": self.risk_target(example)}
