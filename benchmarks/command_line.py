"""`vcdr analyze` on a batch and on one file, and `vcdr --help`, each from start to exit."""

import json
import statistics
from pathlib import Path

from benchmarks.commands import VCDR, timed
from benchmarks.figures import Figure
from benchmarks.photographs import twelve_megapixel_files


def measure(scratch: Path, quick: bool) -> list[Figure]:
    files = twelve_megapixel_files(scratch)
    batch = (files * 200)[: 20 if quick else 200]
    seconds, _, output = timed(VCDR, "analyze", "--json", *batch)
    assert [json.loads(line)["status"] for line in output.splitlines()] == ["measured"] * len(batch)
    repeats = range(3 if quick else 9)
    help_seconds = statistics.median(timed(VCDR, "--help").seconds for _ in repeats)
    one_seconds = statistics.median(timed(VCDR, "analyze", files[0]).seconds for _ in repeats)
    return [
        Figure("Decode and analyse 12 megapixels, in a batch", seconds / len(batch), "s", times_reference=300),
        Figure("vcdr --help", help_seconds, "s", at_most=0.3),
        Figure("vcdr analyze on one 12-megapixel file", one_seconds, "s", at_most=1.5),
    ]
