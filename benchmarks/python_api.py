"""The Python API against `vcdr analyze`, each in a new process from start to exit, in turns."""

import statistics
import sys
from pathlib import Path

from benchmarks.commands import VCDR, timed
from benchmarks.figures import Figure
from benchmarks.photographs import twelve_megapixel_files

SCRIPT = "import sys, vcdr_dicom as v; assert {{r.status for r in {}}} == {{'measured'}}"


def measure(scratch: Path, quick: bool) -> list[Figure]:
    batch = (twelve_megapixel_files(scratch) * 200)[: 40 if quick else 200]
    cases = {
        "analyze on one file": ("[v.analyze(sys.argv[1])]", batch[:1], 3 if quick else 9),
        f"analyze_many on {len(batch)} files": ("v.analyze_many(sys.argv[1:])", batch, 1 if quick else 3),
    }
    figures = []
    for name, (call, files, repeats) in cases.items():
        script, command = [sys.executable, "-c", SCRIPT.format(call), *files], [VCDR, "analyze", "--json", *files]
        runs = [(timed(*script), timed(*command)) for _ in range(repeats)]
        for kind, clock in enumerate(("time", "processor time")):
            ratio = statistics.median(ours[kind] / theirs[kind] for ours, theirs in runs)
            figures.append(Figure(f"{name}: {clock} over the command's", ratio, "x", at_most=1.2))
    return figures
