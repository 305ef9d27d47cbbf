"""Well-framed views of discs, such as pass the quality gate."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from vcdr_dicom.analysis.views import View
from vcdr_dicom.arrays import Pixels
from vcdr_dicom.training import artefacts, augment
from vcdr_dicom.training.augment import log_uniform
from vcdr_dicom.training.examples import Example
from vcdr_dicom.training.samples.base import Labels, Samples

WRONG_SIDE_SHARE = 0.05
"""The analysis guesses the nasal side from the picture, and is sometimes wrong."""


class RiskSamples(Samples):
    def can_use(self, example: Example) -> bool:
        return not math.isnan(self.risk_target(example))

    def make(self, rng: Generator, example: Example) -> tuple[Pixels, Labels]:
        view = self.around_disc(rng, example, shift=0.04, zoom=0.09)
        disc = np.full(2, view.size / 2)
        if self.stage.nasal_discs:
            slide = 0.5 - self.stage.nasal_discs / self.stage.span_discs
            view = _nasal_side_right(rng, example, view).slid_left(slide)
            disc[0] += slide * view.size
        diameter = self.stage.size * example.diameter_px / view.side_px
        # Strong changes of colour wipe out the nerve fibres' faint sheen, so half are gentle.
        pixels = augment.recolour(rng, view.render(example.pixels), rng.choice([0.4, 1.0]))
        # The quality gate judges only the disc, so a wider view must learn to pass over what lies around it.
        if self.stage.nasal_discs and rng.random() < 0.4:
            pixels = artefacts.add_blemishes(rng, pixels, disc, diameter)
        # Diseased eyes in the training sets are often hazy: blur must not come to mean glaucoma.
        if rng.random() < 0.25:
            pixels = augment.blur(rng, pixels, diameter * log_uniform(rng, 0.006, 0.035))
        if rng.random() < 0.6:
            pixels = augment.cheap_sensor(rng, pixels, log_uniform(rng, 0.45, 1))
        # Nor must the field's edge: a clinic may frame healthy and suspect eyes differently.
        if self.stage.nasal_discs and rng.random() < 0.35:
            pixels = artefacts.nasal_edge(rng, pixels, disc, diameter)
        if rng.random() < 0.35:
            reach = log_uniform(rng, 1, self.stage.span_discs / 1.6) if self.stage.nasal_discs else 1
            pixels = artefacts.field_edge(rng, pixels, 0.53 * diameter * reach, disc)
        return pixels, {"risk": self.risk_target(example)}


def _nasal_side_right(rng: Generator, example: Example, view: View) -> View:
    is_upside_down = rng.random() < 0.4
    is_left = example.eye == "L" if example.eye else rng.random() < 0.5
    mirrored = is_left ^ is_upside_down ^ (rng.random() < WRONG_SIDE_SHARE)
    return replace(view, angle_deg=rng.normal(180 * is_upside_down, 9), mirrored=mirrored)
