"""What a picture's colours say of it, before any network looks."""

import numpy as np

from vcdr_dicom.analysis.findings import Defect
from vcdr_dicom.analysis.views import BLACK_LEVEL
from vcdr_dicom.arrays import Floats, Pixels

DARK_LEVEL = 20


def _samples(pixels: Pixels, *, brighter_than: int) -> Floats:
    step = max(1, max(pixels.shape) // 96)
    samples = pixels[::step, ::step].reshape(-1, 3).astype(np.float32)
    return np.asarray(samples[samples.max(1) > brighter_than])


def is_colour(pixels: Pixels) -> bool:
    """False for a grey picture stored as RGB, even with coloured marks on it. A dark frame is given the doubt."""
    lit = _samples(pixels, brighter_than=DARK_LEVEL)
    lit = lit[lit.min(1) < 240]
    return len(lit) < 100 or bool((np.ptp(lit, axis=1) > 4).mean() > 0.25)


def is_red_green(pixels: Pixels) -> bool:
    """Two lasers leave blue empty. A dim white flash does too, but then red far outweighs green."""
    lit = _samples(pixels, brighter_than=DARK_LEVEL)
    red, green, blue = np.median(lit, axis=0) if len(lit) else (0, 0, 0)
    return bool(green > 0.62 * red and blue < 0.15 * green)


def whole_picture_defect(field: Pixels) -> Defect | None:
    """What rules out any measurement, whatever the networks might find."""
    lit = _samples(field, brighter_than=BLACK_LEVEL)
    if len(lit) < 30 or np.percentile(lit.max(1), 99) < DARK_LEVEL:
        return Defect.UNDEREXPOSED
    red, green, blue = lit.T
    if (lit.min(1) > 240).mean() > 0.55:
        is_page = (np.ptp(lit, axis=1) <= 4).mean() > 0.6 and (lit.max(1) < 200).mean() > 0.01
        return Defect.NOT_FUNDUS if is_page else Defect.OVEREXPOSED
    # The retina reflects red best and blue worst; a red-free picture may be shown in green.
    warm = (np.maximum(red, green) > blue + 2) & (red > 0.2 * green)
    return None if is_colour(field) and warm.mean() > 0.35 else Defect.NOT_FUNDUS


def exposure_defect(field: Pixels) -> Defect | None:
    """The likely cause where no disc was found."""
    lit = _samples(field, brighter_than=BLACK_LEVEL)
    if np.percentile(lit.max(1), 90) < 2 * DARK_LEVEL:
        return Defect.UNDEREXPOSED
    return Defect.OVEREXPOSED if (lit[:, :2].min(1) > 240).mean() > 0.3 else None
