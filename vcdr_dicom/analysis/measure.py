"""Cup-to-disc ratios from two outlines."""

import numpy as np

from vcdr_dicom.analysis.contours import Shape
from vcdr_dicom.analysis.findings import Eye
from vcdr_dicom.arrays import Floats


def sector_ratios(disc: Shape, cup: Shape, eye: Eye) -> tuple[float, ...]:
    """The cup's radius over the disc's, from the cup's centre, at clock positions 1 to 12.

    A photograph of a right eye has the nasal side on its right; a left eye is mirrored, so that 3 is nasal in both.
    """
    angles = np.radians(30 * np.arange(1, 13))
    directions = np.column_stack([np.sin(angles) * (1 if eye == "R" else -1), -np.cos(angles)])
    ratios = _reach(cup, cup.centre, directions) / _reach(disc, cup.centre, directions)
    return tuple(ratios.clip(0, 1).tolist())


def _reach(shape: Shape, origin: Floats, directions: Floats) -> Floats:
    """How far each ray from `origin` runs before it last leaves the shape."""
    corners = shape.outline - origin
    along = directions @ corners.T
    across = directions[:, ::-1] * (-1, 1) @ corners.T
    next_along, next_across = np.roll(along, -1, 1), np.roll(across, -1, 1)
    crosses = (across > 0) != (next_across > 0)
    share = across / np.where(crosses, across - next_across, 1)
    return np.asarray(np.where(crosses, along + share * (next_along - along), 0).max(1))
