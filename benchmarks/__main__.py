"""python -m benchmarks [--quick] [TOPIC...]: measure on an otherwise idle machine, and print one table."""

import argparse
import importlib
import os
import platform
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.photographs import twelve_megapixel_files

TOPICS = (
    "command_line",
    "python_api",
    "service",
    "receiving",
    "memory",
    "queries",
    "errands",
    "clinic",
    "visits",
    "report",
    "retinas",
    "rnfl",
    "ocr_trial",
    "faults",
)


def time_reference(quick: bool) -> float:
    from benchmarks.reference import seconds_a_photograph

    with tempfile.TemporaryDirectory() as scratch:
        return seconds_a_photograph(twelve_megapixel_files(Path(scratch))[0], repeats=1 if quick else 3)


def show(figure: Figure) -> None:
    print(
        f"| {figure.name} | {figure.value:,.{0 if figure.value >= 100 else 3}f} {figure.unit} | {figure.verdict} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of {', '.join(TOPICS)}; all by default")
    parser.add_argument("--quick", action="store_true", help="small inputs, to see that it runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.topics) - set(TOPICS):
        parser.error(f"no such topic: {', '.join(unknown)}")

    print(f"{platform.platform()}, {os.cpu_count()} cores\n\n| Measure | Value | Target |\n|---|---|---|")
    reference = None
    for topic in arguments.topics or TOPICS:
        with tempfile.TemporaryDirectory() as scratch:
            figures = importlib.import_module(f"benchmarks.{topic}").measure(Path(scratch), arguments.quick)
        if reference is None and any(figure.times_reference for figure in figures):
            # In a process of its own, so that PyTorch's threads and memory are gone afterwards.
            with ProcessPoolExecutor(1) as pool:
                reference = pool.submit(time_reference, arguments.quick).result()
            show(Figure("The reference: the published recipe, on one photograph", reference, "s"))
        for figure in figures:
            show(figure)
            if figure.times_reference:
                show(figure.against(reference))


if __name__ == "__main__":
    main()
