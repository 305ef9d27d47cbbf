"""How many generated CIRRUS reports are read, and how many wrongly: python -m benchmarks.ocr_trial [REPORTS]"""

import random
import sys
from collections import Counter
from pathlib import Path

from benchmarks.figures import Figure
from tests.support.cirrus import Style, trial

# The reader was developed on lower seeds.
FIRST_SEED = 3000


def measure(scratch: Path, quick: bool) -> list[Figure]:
    return _figures(3 if quick else 100)


def _figures(reports: int) -> list[Figure]:
    seeds = range(FIRST_SEED, FIRST_SEED + reports)
    outcomes = [trial(seed) for seed in seeds]
    jagged = [report for seed, report in zip(seeds, outcomes, strict=True) if _is_jagged_and_small(seed)]
    eyes = Counter(outcome for report in outcomes for outcome in report)
    whole, whole_jagged = (sum(set(report) == {"read"} for report in group) for group in (outcomes, jagged))
    return [
        Figure(f"Generated OCT reports read in full, of {reports}", 100 * whole / reports, "%", at_least=95),
        Figure(f"Their eyes read, of {eyes.total()}", 100 * eyes["read"] / eyes.total(), "%", at_least=95),
        Figure("Their eyes with a wrong value", eyes["wrong"], "eyes", at_most=0),
        Figure(f"Read in full, of the {len(jagged)} with small text and no anti-aliasing", whole_jagged, "reports"),
    ]


def _is_jagged_and_small(seed: int) -> bool:
    style = Style.varied(random.Random(seed))
    return not style.smooth and style.resolution == 1


if __name__ == "__main__":
    for figure in _figures(int(sys.argv[1]) if sys.argv[1:] else 100):
        print(f"{figure.name}: {figure.value:.4g} {figure.unit}, {figure.verdict}")
