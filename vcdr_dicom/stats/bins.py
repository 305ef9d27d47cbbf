"""Splitting cases into bins of about equal size."""

import numpy as np

from vcdr_dicom.stats.intervals import Rows, Values

SMALLEST_BIN = 10


def quantile_bins(values: Values, at_most: int) -> list[Rows]:
    """The rows of each bin, lowest first. Equal values share a bin."""
    if not len(values):
        return []
    count = min(at_most, max(1, len(values) // SMALLEST_BIN))
    numbers = np.searchsorted(np.quantile(values, np.linspace(0, 1, count + 1))[1:-1], values)
    return [np.flatnonzero(numbers == number) for number in np.unique(numbers)]
