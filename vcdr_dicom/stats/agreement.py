"""Agreement between two ways of measuring or deciding the same thing."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from vcdr_dicom.stats.intervals import Z_95, Estimate, Rows, Values, bootstrap, mean


@dataclass(frozen=True)
class BlandAltman:
    bias: Estimate
    """The mean of first minus second."""
    lower_limit: float
    upper_limit: float
    """The 95% limits of agreement: the bias, less and plus 1.96 standard deviations of the differences."""


def bland_altman(first: Values, second: Values, patients: Sequence[Hashable]) -> BlandAltman | None:
    """None with fewer than two pairs."""
    differences = np.subtract(first, second, dtype=float)
    if len(differences) < 2 or not (bias := mean(differences, patients)):
        return None
    reach = Z_95 * float(differences.std(ddof=1))
    return BlandAltman(bias, bias.value - reach, bias.value + reach)


def cohen_kappa(first: Sequence[bool], second: Sequence[bool], patients: Sequence[Hashable]) -> Estimate | None:
    """(observed - chance) / (1 - chance) agreement of yes-or-no decisions. None where both always say the same one."""
    decisions = np.array([first, second], bool)

    def kappa(rows: Rows) -> float:
        ours, theirs = decisions[:, rows]
        chance = ours.mean() * theirs.mean() + (1 - ours.mean()) * (1 - theirs.mean())
        return float(((ours == theirs).mean() - chance) / (1 - chance)) if chance < 1 else math.nan

    return bootstrap(kappa, patients)
