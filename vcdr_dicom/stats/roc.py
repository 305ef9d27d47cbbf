"""How well a score tells the ill from the healthy. A case is called ill where its score reaches the threshold."""

import math
from dataclasses import dataclass

import numpy as np

from vcdr_dicom.arrays import Floats
from vcdr_dicom.stats.bins import quantile_bins
from vcdr_dicom.stats.intervals import Z_95, Estimate, Values, share

CALIBRATION_BINS = 10


@dataclass(frozen=True)
class OperatingPoint:
    threshold: float
    sensitivity: Estimate | None
    specificity: Estimate | None


@dataclass(frozen=True)
class CalibrationBin:
    mean_score: float
    share_ill: Estimate | None


class Roc:
    def __init__(self, scores: Values, ill: Values) -> None:
        self.scores, self.ill = np.asarray(scores, float), np.asarray(ill, bool)
        self._positives, self._negatives = np.sort(self.scores[self.ill]), np.sort(self.scores[~self.ill])

    @property
    def has_both_classes(self) -> bool:
        """All but `at` and `calibration` need both."""
        return bool(len(self._positives) and len(self._negatives))

    def at(self, threshold: float) -> OperatingPoint:
        missed, cleared = (int(np.searchsorted(side, threshold)) for side in (self._positives, self._negatives))
        ill, healthy = len(self._positives), len(self._negatives)
        return OperatingPoint(threshold, share(ill - missed, ill), share(cleared, healthy))

    def curve(self) -> tuple[Floats, Floats, Floats]:
        """Rising thresholds, the last of which no case reaches, with their sensitivities and specificities."""
        thresholds = np.unique(self.scores)
        thresholds = np.append(thresholds, round(thresholds[-1] + 0.001, 6))
        sensitivity = 1 - np.searchsorted(self._positives, thresholds) / len(self._positives)
        return thresholds, sensitivity, np.searchsorted(self._negatives, thresholds) / len(self._negatives)

    def at_specificity(self, wanted: float) -> OperatingPoint:
        """The most sensitive threshold that is at least this specific."""
        thresholds, _, specificity = self.curve()
        return self.at(float(thresholds[np.argmax(specificity >= wanted - 1e-12)]))

    def balanced(self) -> OperatingPoint:
        """Where sensitivity and specificity differ least, as Hemelings et al. choose it."""
        thresholds, sensitivity, specificity = self.curve()
        return self.at(float(thresholds[np.argmin(np.abs(sensitivity - specificity))]))

    def auc(self) -> Estimate:
        """The area under the curve, with DeLong's interval."""
        placements = self.placements()
        area, error = float(placements[0].mean()), _standard_error(*placements)
        # Perfect separation gives DeLong's variance as 0, which says nothing of how sure the area is.
        if not error:
            return Estimate(area, None, None, len(self.scores))
        return Estimate(area, max(0.0, area - Z_95 * error), min(1.0, area + Z_95 * error), len(self.scores))

    def auc_standard_error(self) -> float | None:
        return _standard_error(*self.placements())

    def placements(self) -> tuple[Floats, Floats]:
        """For each ill case the share of the healthy that it outranks, and the reverse. A tie counts half."""
        return (
            _share_below(self._negatives, self.scores[self.ill]),
            1 - _share_below(self._positives, self.scores[~self.ill]),
        )

    def calibration(self) -> list[CalibrationBin]:
        """The share that is ill in each of up to ten bins of about equal size."""
        return [
            CalibrationBin(float(self.scores[rows].mean()), share(int(self.ill[rows].sum()), len(rows)))
            for rows in quantile_bins(self.scores, CALIBRATION_BINS)
        ]


def paired_auc_p(first: Roc, second: Roc) -> float | None:
    """DeLong's two-sided test of two scores of the same cases."""
    ill, healthy = (ours - theirs for ours, theirs in zip(first.placements(), second.placements(), strict=True))
    error = _standard_error(ill, healthy)
    return math.erfc(abs(ill.mean()) / error / math.sqrt(2)) if error else None


def _share_below(ordered: Floats, scores: Floats) -> Floats:
    return np.asarray((np.searchsorted(ordered, scores) + np.searchsorted(ordered, scores, "right")) / 2 / len(ordered))


def _standard_error(ill: Floats, healthy: Floats) -> float | None:
    if min(len(ill), len(healthy)) < 2:
        return None
    return math.sqrt(ill.var(ddof=1) / len(ill) + healthy.var(ddof=1) / len(healthy))
