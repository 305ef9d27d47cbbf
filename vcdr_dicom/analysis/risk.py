"""The G-RISK method: a regression network on a disc-centred view of standard scale."""

import cv2
import numpy as np

from vcdr_dicom.analysis.contours import Shape
from vcdr_dicom.analysis.runtime import Model
from vcdr_dicom.analysis.scene import Scene
from vcdr_dicom.analysis.views import View
from vcdr_dicom.arrays import Floats, Points


def risk_map(network: Model, scene: Scene, disc: Shape) -> tuple[View, Floats]:
    """Each part's share in the score, which is this map's mean. It is averaged with the mirror image's."""
    x, y = disc.centre
    view = View(x, y, disc.diameter * network.span_discs, network.size)
    pixels = scene.render(view)
    maps, _ = network([pixels, cv2.flip(pixels, 1)])
    return view, (maps[0, 0] + maps[1, 0, :, ::-1]) / 2


def attention_at(view: View, shares: Floats, places: Points) -> Floats:
    """From 0 to 1: how much each of a grid of places raised the score. It is 0 outside the network's view."""
    raised = (shares - np.median(shares)).clip(0).astype(np.float32)
    cells = (view.from_picture(places) * len(shares) / view.size - 0.5).astype(np.float32)
    smooth = cv2.remap(raised, cells[..., 0].copy(), cells[..., 1].copy(), cv2.INTER_CUBIC)
    return np.asarray((smooth / max(raised.max(), 1e-6)).clip(0, 1))
