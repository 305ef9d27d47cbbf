"""Training samples for each task. A sample depends only on its number, so an interrupted run resumes exactly."""

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator
from torch.utils.data import Dataset

from vcdr_dicom.analysis.signals import BLUR_SCALE, RISK_PER_GLAUCOMA
from vcdr_dicom.analysis.views import NORMALISERS, View, shrink
from vcdr_dicom.arrays import Floats, Pixels
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.training import artefacts, augment, negatives, simulate
from vcdr_dicom.training.augment import log_uniform
from vcdr_dicom.training.examples import Example, draw_chances
from vcdr_dicom.training.recipe import Stage

Sample = dict[str, Floats]
Labels = dict[str, float | Floats]
UNKNOWN = math.nan
MODEL_LABEL_WEIGHT = 0.3
LOCATOR_DISC_PX = {"wide": (6, 26), "whole": (7, 72), "disc": (30, 100)}
"""The range of disc diameters that a locator is shown, in a 192 px view."""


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


class LocatorSamples(Samples):
    def make(self, rng: Generator, example: Example) -> tuple[Pixels, Labels]:
        size = self.stage.size
        labels: Labels = {"x": -1e4, "y": -1e4, "diameter": size / 8, "size_weight": 0, "right_eye": UNKNOWN}
        if rng.random() < 0.06:
            draw = negatives.everyday_view if rng.random() < 0.6 else negatives.outer_eye
            return augment.recolour(rng, draw(rng, size), 1.0), labels
        smallest, largest = LOCATOR_DISC_PX[example.entry.view]
        diameter = log_uniform(rng, smallest, largest) * size / 192
        side_px = size * example.diameter_px / diameter
        if rng.random() < (0.35 if example.entry.view == "wide" else 0.1):
            x, y = rng.uniform(0, 1, 2) * example.pixels.shape[1::-1]
        else:
            x, y = (example.x, example.y) + rng.uniform(-0.3, 0.3, 2) * side_px
        view = self.turned(rng, x, y, side_px)
        pixels = view.render(example.pixels)
        disc = view.from_picture(np.array([[example.x, example.y]]))[0]
        if example.entry.view == "whole" and diameter < 18 * size / 192 and rng.random() < 0.65:
            pixels = simulate.add_periphery(rng, pixels)
        elif rng.random() < 0.1:
            pixels = artefacts.add_lids(rng, pixels)
        elif rng.random() < 0.2:
            pixels = artefacts.field_edge(rng, pixels, float(np.abs(disc - size / 2).max()) + diameter * 0.7)
        for spot in rng.uniform(0, size, (rng.choice([0, 0, 1, 3]), 2)):
            if np.hypot(*(spot - disc)) > 1.5 * diameter:
                pixels = artefacts.add_glare(rng, pixels, spot[0], spot[1], diameter * rng.uniform(0.2, 0.9))
        pixels = augment.recolour(rng, pixels, 1.3)
        if rng.random() < 0.3:
            pixels = augment.blur(rng, pixels, diameter * rng.uniform(0.01, 0.06))
        labels.update(x=disc[0], y=disc[1], diameter=diameter, size_weight=float(example.masks is not None))
        if example.entry.view != "disc":
            labels["right_eye"] = looks_right_eyed(example, view)
        return (augment.cheap_sensor(rng, pixels, 1.0) if rng.random() < 0.3 else pixels), labels


class SegmenterSamples(Samples):
    def __init__(self, stage: Stage, examples: list[Example]) -> None:
        super().__init__(stage, examples)
        self.backgrounds = [example for example in examples if example.entry.view != "disc"]
        # Lids and glare are found in the few wide photographs, so those are drawn often.
        chances = np.array([25.0 if example.entry.view == "wide" else 1.0 for example in self.backgrounds])
        self.background_chances = chances / chances.sum()

    def can_use(self, example: Example) -> bool:
        return example.masks is not None

    def make(self, rng: Generator, example: Example) -> tuple[Pixels, Labels]:
        size = self.stage.size
        labels: Labels = dict.fromkeys(("right_eye", "risk", "blur", "obscured", "vcdr"), UNKNOWN)
        if rng.random() < 0.15:
            labels.update(masks=np.zeros((2, size, size)), mask_weights=np.zeros(2), is_disc=0, trust=0)
            pixels = augment.recolour(rng, self._no_disc(rng, example), 1.0)
            if rng.random() < 0.15:
                pixels = artefacts.field_edge(rng, pixels, 0.35 * size)
            return augment.cheap_sensor(rng, pixels, log_uniform(rng, 0.15, 1)), labels

        assert example.masks is not None
        rough = rng.random() < 0.2  # As the locator frames a disc, before the outline corrects it.
        view = self.around_disc(rng, example, shift=0.13 if rough else 0.03, zoom=0.25 if rough else 0.06)
        masks = view.render(example.masks).astype(np.float32) / 255
        diameter = size * example.diameter_px / view.side_px
        pixels, sigma, hidden = self._degrade(rng, view.render(example.pixels), masks[..., 0], diameter)
        trust = (MODEL_LABEL_WEIGHT if example.model_labelled else 1.0) * (0.3 if sigma > 0.05 or hidden > 0.2 else 1)
        labels.update(
            masks=masks.transpose(2, 0, 1),
            mask_weights=np.array([1.0, example.entry.has_cup]) * trust,
            is_disc=1 if sigma < 0.06 and hidden < 0.3 else UNKNOWN,
            trust=trust,
            right_eye=looks_right_eyed(example, view),
            risk=self.risk_target(example),
            obscured=min(1.0, hidden * 2.5),
        )
        if not example.model_labelled:  # Photographs without outlines include many that are blurred already.
            labels["blur"] = sigma * BLUR_SCALE
        if example.vcdr is not None and abs(math.cos(math.radians(view.angle_deg))) > 0.95:
            labels["vcdr"] = example.vcdr
        return pixels, labels

    def _degrade(self, rng: Generator, pixels: Pixels, disc: Floats, diameter: float) -> tuple[Pixels, float, float]:
        """Returns the picture, its blur in disc diameters, and the share of the disc that is hidden."""
        sigma = hidden = 0.0
        gentle = rng.random() < 0.5
        pixels = augment.recolour(rng, pixels, 0.5 if gentle else 1.2)
        if not gentle and rng.random() < 0.22:
            x, y = rng.uniform(0, self.stage.size, 2)
            radius = diameter * rng.uniform(0.15, 0.8)
            cover = artefacts.soft_ellipse(rng, pixels.shape, x, y, radius, rng.uniform(0.1, 0.8))
            cover *= rng.uniform(0.8, 1)
            pixels = artefacts.overlay(pixels, artefacts.glare_colour(rng) * rng.choice([0.08, 1, 1]), cover)
            hidden = float((cover * disc).sum() / (disc.sum() + 1))
        if not gentle and rng.random() < 0.45:
            sigma = log_uniform(rng, 0.008, 0.1)
            pixels = augment.blur(rng, pixels, sigma * diameter)
        if rng.random() < 0.7:
            pixels = augment.cheap_sensor(rng, pixels, log_uniform(rng, 0.55 if gentle else 0.17, 1))
        if rng.random() < 0.15:
            pixels = artefacts.field_edge(rng, pixels, 0.55 * diameter)
        elif rng.random() < 0.03:  # The outline learns to run on past an edge, which reveals a disc that is cut off.
            pixels = artefacts.cut_across(rng, pixels, diameter * rng.uniform(0.1, 0.45))
        return pixels, sigma, hidden

    def _no_disc(self, rng: Generator, example: Example) -> Pixels:
        size, kind = self.stage.size, rng.random()
        if kind < 0.1 or not self.backgrounds:
            return negatives.everyday_view(rng, size)
        if kind < 0.18:
            return negatives.outer_eye(rng, size)
        view = self.around_disc(rng, example, shift=0.04, zoom=0.1)
        if kind < 0.24:
            return negatives.as_angiogram(rng, view.render(example.pixels))
        if kind < 0.29:  # A cup, mistaken for the disc.
            return replace(view, side_px=example.diameter_px * rng.uniform(0.4, 0.75)).render(example.pixels)
        background = self.backgrounds[rng.choice(len(self.backgrounds), p=self.background_chances)]
        if kind < 0.45:  # A whole field is also round, bright and crossed by vessels.
            height, width = background.pixels.shape[:2]
            side_px = max(min(width, height) * rng.uniform(0.9, 2.2), 6 * background.diameter_px)
            pixels = self.turned(rng, width / 2, height / 2, side_px).render(background.pixels)
            return simulate.add_periphery(rng, pixels) if rng.random() < 0.6 else pixels
        pixels = self._elsewhere(rng, background)
        if rng.random() < 0.3:
            x, y = rng.normal(size / 2, size / 20, 2)
            for radius in (0.31, 0.15)[: rng.integers(1, 3)]:
                pixels = artefacts.add_glare(rng, pixels, x, y, size * radius * rng.uniform(0.7, 1.2))
        return pixels

    def _elsewhere(self, rng: Generator, example: Example) -> Pixels:
        """A view away from the disc, most often of something bright and round."""
        side_px = example.diameter_px * self.stage.span_discs * log_uniform(rng, 0.35, 2.5)
        factor = min(1.0, 6 / side_px)
        green = shrink(example.pixels, factor)[..., 1].astype(np.float32)
        blobs = (cv2.GaussianBlur(green, (0, 0), 1) - cv2.GaussianBlur(green, (0, 0), 2.5)).clip(0.3) ** 2
        y, x = (np.indices(green.shape) + 0.5) / factor
        blobs[np.hypot(x - example.x, y - example.y) < 0.55 * side_px + 0.5 * example.diameter_px] = 1e-9
        chosen = rng.choice(blobs.size, p=blobs.ravel().astype(float) / blobs.sum(dtype=float))
        return self.turned(rng, x.flat[chosen], y.flat[chosen], side_px).render(example.pixels)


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


SAMPLES = {"locator": LocatorSamples, "segmenter": SegmenterSamples, "risk": RiskSamples}
