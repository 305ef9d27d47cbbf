"""Bend a view of a disc into one of another eye, so that a network cannot learn the few large cups by heart."""

import cv2
import numpy as np
from numpy.random import Generator

from vcdr_dicom.arrays import Floats, Pixels
from vcdr_dicom.training.augment import smooth_noise


def bend(rng: Generator, pixels: Pixels, masks: Pixels, cup_growth: float) -> tuple[Pixels, Pixels]:
    """Stretch and ripple both alike. `cup_growth` moves what lies halfway to the disc's edge out by that many radii."""
    moments = cv2.moments(masks[..., 0].copy())
    centre = np.array([moments["m10"], moments["m01"]], np.float32) / moments["m00"]
    radius = np.sqrt(moments["m00"] / 255 / np.pi)
    offsets = np.indices(masks.shape[:2], np.float32)[::-1].transpose(1, 2, 0) - centre
    reach = np.hypot(offsets[..., :1], offsets[..., 1:]) / radius
    offsets *= 1 - cup_growth * np.pi * np.sinc(reach.clip(max=1))
    offsets *= np.exp(rng.normal(0, 0.035) * np.array([1, -1]))
    offsets += 0.03 * radius * smooth_noise(rng, masks.shape, 5, 2)
    places = (centre + offsets).astype(np.float32)
    x, y = places[..., 0].copy(), places[..., 1].copy()
    return (
        cv2.remap(pixels, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE),
        cv2.remap(masks, x, y, cv2.INTER_LINEAR),
    )


def height_ratio(masks: Pixels | Floats) -> float:
    """The cup's height over the disc's."""
    disc, cup = masks.max(1).sum(0, dtype=float)
    return float(cup / disc)
