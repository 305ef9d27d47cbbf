"""The G-RISK method: regression networks on views of the disc at a standard scale."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from vcdr_dicom.analysis.contours import Shape
from vcdr_dicom.analysis.runtime import Model
from vcdr_dicom.analysis.scene import Scene
from vcdr_dicom.analysis.views import View
from vcdr_dicom.arrays import Floats, Points


@dataclass(frozen=True)
class RiskMap:
    """One network's opinion: each part's share in its score, which is the mean of the shares."""

    view: View
    shares: Floats

    @property
    def cell_centres(self) -> Points:
        return replace(self.view, size=len(self.shares)).pixel_centres

    def raised_at(self, places: Points) -> Floats:
        """How much a unit of area at each of a grid of places raised the score. It is 0 outside the view."""
        raised = (self.shares - np.median(self.shares)).clip(0).astype(np.float32)
        cells = (self.view.from_picture(places) * len(raised) / self.view.size - 0.5).astype(np.float32)
        smooth = cv2.remap(raised, cells[..., 0].copy(), cells[..., 1].copy(), cv2.INTER_CUBIC)
        return np.asarray(smooth.clip(0) / self.view.side_px**2)


def risk_map(network: Model, scene: Scene, disc: Shape, *, right_eyed: bool) -> RiskMap:
    x, y = disc.centre
    view = View(x, y, disc.diameter * network.span_discs, network.size)
    if network.nasal_discs:
        view = replace(view, mirrored=not right_eyed).slid_left(0.5 - network.nasal_discs / network.span_discs)
        return RiskMap(view, network([scene.render(view)])[0][0, 0])
    pixels = scene.render(view)
    maps, _ = network([pixels, cv2.flip(pixels, 1)])
    return RiskMap(view, (maps[0, 0] + maps[1, 0, :, ::-1]) / 2)


def risk_score(opinions: list[RiskMap]) -> float:
    return float(np.mean([opinion.shares.mean() for opinion in opinions]))


def attention_at(opinions: list[RiskMap], places: Points) -> Floats:
    """From 0 to 1: how much each of a grid of places raised the score."""

    def raised(grid: Points) -> Floats:
        return np.asarray(np.sum([opinion.raised_at(grid) for opinion in opinions], 0))

    peak = max(raised(opinion.cell_centres).max() for opinion in opinions)
    return np.asarray((raised(places) / (peak or 1)).clip(0, 1))
