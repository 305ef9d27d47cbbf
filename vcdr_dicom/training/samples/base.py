"""What all samples share. A sample depends only on its number, so an interrupted run resumes exactly."""

import math

import numpy as np
from numpy.random import Generator
from torch.utils.data import Dataset

from vcdr_dicom.analysis.signals import RISK_PER_GLAUCOMA
from vcdr_dicom.analysis.views import NORMALISERS, View
from vcdr_dicom.arrays import Floats, Pixels
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.training.examples import Example, draw_chances
from vcdr_dicom.training.recipe import Stage

Sample = dict[str, Floats]
Labels = dict[str, float | Floats]
UNKNOWN = math.nan
MODEL_LABEL_WEIGHT = 0.3


class Samples(Dataset[Sample]):
    def __init__(self, stage: Stage, examples: list[Example]) -> None:
        self.stage = stage
        self.examples = [example for example in examples if self.can_use(example)]
        if not self.examples:
            raise VcdrError(
                f"stage {stage.name}: no `train` row of the manifest has the labels that a {stage.task} needs"
            )
        self.chances = draw_chances(self.examples, stage)

    def can_use(self, example: Example) -> bool:
        return True

    def make(self, rng: Generator, example: Example) -> tuple[Pixels, Labels]:
        raise NotImplementedError

    def __getitem__(self, index: int) -> Sample:
        rng = np.random.default_rng([self.stage.seed, index])
        pixels, labels = self.make(rng, self.examples[rng.choice(len(self.examples), p=self.chances)])
        labels["image"] = NORMALISERS[self.stage.normaliser](pixels)
        return {name: np.asarray(value, np.float32) for name, value in labels.items()}

    def turned(self, rng: Generator, x: float, y: float, side_px: float) -> View:
        """Mostly upright or upside down, as photographs come; sometimes at any angle, as the 18 views need."""
        angle = rng.choice([rng.normal(0, 8), rng.normal(180, 8), rng.uniform(0, 360)], p=[0.72, 0.16, 0.12])
        return View(x, y, side_px, self.stage.size, angle, rng.random() < 0.5)

    def around_disc(self, rng: Generator, example: Example, *, shift: float, zoom: float) -> View:
        x, y = rng.normal((example.x, example.y), shift * example.diameter_px)
        return self.turned(rng, x, y, example.diameter_px * self.stage.span_discs * math.exp(rng.normal(0, zoom)))

    def risk_target(self, example: Example) -> float:
        if example.vcdr is None or (self.stage.glaucoma_in_target and example.entry.glaucoma is None):
            return UNKNOWN
        return example.vcdr + RISK_PER_GLAUCOMA * (self.stage.glaucoma_in_target and bool(example.entry.glaucoma))


def looks_right_eyed(example: Example, view: View) -> float:
    """Whether the view shows the nasal side on its right, as an upright photograph of a right eye does."""
    upright = math.cos(math.radians(view.angle_deg))
    if example.eye is None or abs(upright) < 0.8:
        return UNKNOWN
    return float((example.eye == "R") ^ view.mirrored ^ (upright < 0))
