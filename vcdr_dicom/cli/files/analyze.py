"""`vcdr analyze`: photographs in files, without the service."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vcdr_dicom.cli.options import ConfigOption, make_folder, without_collection
from vcdr_dicom.cli.output import printable
from vcdr_dicom.errors import VcdrError

if TYPE_CHECKING:
    from vcdr_dicom.service.batch.files import FileOutcome
    from vcdr_dicom.service.batch.visits import FileVisit

_OUT_HELP = "Write each visit's PDF, and DICOM inputs' SEG, SR and picture, to this folder."


def analyze(
    paths: Annotated[list[Path], typer.Argument(help="DICOM, JPEG, PNG or TIFF files, or folders.", readable=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a file.")] = False,
    out: Annotated[Path | None, typer.Option(help=_OUT_HELP)] = None,
    overlay: Annotated[
        Path | None, typer.Option(help="Write each photograph with its outlines to this folder.")
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Measure photographs in files. The exit status is 1 if any file ends in an error."""
    with without_collection():
        from vcdr_dicom.cli.files.loading import start_loading
        from vcdr_dicom.service.batch.inputs import find_inputs
        from vcdr_dicom.settings import load_settings

        settings = load_settings(config)
        inputs = find_inputs(paths)
        if not inputs:
            raise VcdrError("there are no files in the folders given")
        for folder in filter(None, (out, overlay)):
            make_folder(folder)
        loading = start_loading(settings.analysis, at_once=len(inputs))

        from vcdr_dicom.analysis.findings import Status
        from vcdr_dicom.cli.files.analyze_text import describe, describe_batch
        from vcdr_dicom.service.batch.folders import Batch
        from vcdr_dicom.service.batch.visits import decide_files

    outcomes, has_error = [], False
    for outcome in _with_progress(Batch(loading.result(), out, overlay).run(inputs), len(inputs)):
        has_error |= outcome.status is Status.ERROR
        print(json.dumps(outcome.line()) if as_json else describe(outcome), flush=True)
        if out or not as_json:
            outcomes.append(outcome)
    visits = list(decide_files(outcomes, settings))
    reports = _write_reports(visits, outcomes, [each.stem for each in inputs], out) if out else {}
    if not as_json:
        print(describe_batch(outcomes, visits, reports))
    raise typer.Exit(int(has_error or bool(out and len(reports) < len(visits))))


def _write_reports(
    visits: list["FileVisit"], outcomes: list["FileOutcome"], stems: list[str], folder: Path
) -> dict[int, Path]:
    """By the visit's place in the list."""
    from vcdr_dicom.service.batch.files import describe_failure
    from vcdr_dicom.service.batch.reports import write_report

    written = {}
    for place, visit in enumerate(visits):
        try:
            written[place] = write_report(visit, outcomes, stems, folder)
        except Exception as cause:  # One visit must not stop the rest.
            path = outcomes[visit.decision.photographs[0].result_id].path
            problem = f"the PDF for the visit of {path} could not be written: {describe_failure(cause)}"
            print(f"vcdr: {printable(problem)}", file=sys.stderr)
    return written


def _with_progress(outcomes: Iterator["FileOutcome"], total: int) -> Iterator["FileOutcome"]:
    if total < 2 or not sys.stderr.isatty():
        yield from outcomes
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # Lines for the same terminal are printed above the bar; those for a pipe go straight there.
    console = Console(stderr=True, soft_wrap=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as progress:
        yield from progress.track(outcomes, total, description="Analysing")
