"""How many generated CIRRUS reports are read, and how many wrongly: python -m benchmarks.ocr_trial [REPORTS]"""

import sys
from collections import Counter
from pathlib import Path

from benchmarks.figures import Figure
from tests.support.cirrus import trial

# The reader was developed on lower seeds.
FIRST_SEED = 2000


def measure(scratch: Path, quick: bool) -> list[Figure]:
    return _figures(3 if quick else 100)


def _figures(reports: int) -> list[Figure]:
    outcomes = [trial(seed) for seed in range(FIRST_SEED, FIRST_SEED + reports)]
    eyes = Counter(outcome for report in outcomes for outcome in report)
    whole = sum(set(report) == {"read"} for report in outcomes)
    return [
        Figure(f"Generated OCT reports read in full, of {reports}", 100 * whole / reports, "%", at_least=95),
        Figure(f"Their eyes read, of {eyes.total()}", 100 * eyes["read"] / eyes.total(), "%", at_least=95),
        Figure("Their eyes with a wrong value", eyes["wrong"], "eyes", at_most=0),
    ]


if __name__ == "__main__":
    for figure in _figures(int(sys.argv[1]) if sys.argv[1:] else 100):
        print(f"{figure.name}: {figure.value:.4g} {figure.unit}, {figure.verdict}")
