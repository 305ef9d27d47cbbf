"""`vcdr correlate`: the photographs' ratios against the OCT's thicknesses."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vcdr_dicom.cli import listing
from vcdr_dicom.cli.options import (
    ConfigOption,
    DataDirOption,
    WorkbookOption,
    open_context,
    reader_for,
    without_collection,
)
from vcdr_dicom.cli.output import print_rows, printable
from vcdr_dicom.errors import VcdrError

if TYPE_CHECKING:
    from vcdr_dicom.stats.correlation import CorrelationStudy

_WINDOW_HELP = "The most days between an exam and its photograph. [default: pairing_window_days]"


def correlate(
    ctx: typer.Context,
    as_json: Annotated[bool, typer.Option("--json", help="Print one object for each pair of quantities.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the same as CSV.")] = False,
    workbook: WorkbookOption = None,
    out: Annotated[Path | None, typer.Option(help="A folder for the plots, JSON, CSV and Excel.")] = None,
    window_days: Annotated[int | None, typer.Option(min=0, help=_WINDOW_HELP)] = None,
    day: listing.Day = None,
    since: listing.Since = None,
    until: listing.Until = None,
    device: listing.Device = None,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Correlate cup-to-disc ratios and risk with RNFL thickness, as Yap et al. did."""
    from vcdr_dicom.analysis.findings import NOTICE
    from vcdr_dicom.service.oct.correlation import correlation_study
    from vcdr_dicom.stats.correlation_table import HEADINGS, agreement_sentence, table_rows
    from vcdr_dicom.store.queries.filters import StudyFilters

    if as_json and as_csv:
        raise VcdrError("choose one of --json and --csv, or get both with --out")
    filters = listing.filters_of(StudyFilters, {name: ctx.params[name] for name in ("day", "since", "until", "device")})
    with open_context(config, data_dir) as context, without_collection():
        days = context.settings.pairing_window_days if window_days is None else window_days
        with context.db.read() as conn:
            study = correlation_study(conn, days, filters)
        reader_for(context).note("viewed", "correlation", filters)
    notes = [printable(note) for note in study.notes]
    if out:
        write_study(study, out)
    if workbook:
        _write_workbook(study, workbook)
    if as_json or as_csv:
        sys.stdout.writelines(_json(study) if as_json else _csv(study))
        print(*notes, NOTICE, sep="\n", file=sys.stderr)
        return
    print_rows(HEADINGS, table_rows(study))
    legend = "Partial r is corrected for disc area. Intervals resample patients. Holm's p allows for all the tests."
    print("", *filter(None, (agreement_sentence(study), *notes, legend, NOTICE)), sep="\n")


def write_study(study: "CorrelationStudy", folder: Path) -> None:
    from vcdr_dicom.stats.correlation_plots import PLOT_NAMES, plot_png

    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "correlation.jsonl").write_text("".join(_json(study)))
        (folder / "correlation.csv").write_text("".join(_csv(study)), "utf-8", newline="")
        _write_workbook(study, folder / "correlation.xlsx")
        for name in PLOT_NAMES:
            path = folder / f"correlation-{name}.png"
            if picture := plot_png(study, name):
                path.write_bytes(picture)
            else:
                # One left from an earlier run would pass for this run's.
                path.unlink(missing_ok=True)
    except OSError as error:
        raise VcdrError(f"cannot write to {folder}: {error.strerror}") from error


def _json(study: "CorrelationStudy") -> Iterator[str]:
    return (json.dumps(summary) + "\n" for summary in study.summaries())


def _write_workbook(study: "CorrelationStudy", path: Path) -> None:
    from vcdr_dicom.tabular.excel import write_workbook

    summaries = list(study.summaries())
    write_workbook(path, list(summaries[0]), (summary.values() for summary in summaries))


def _csv(study: "CorrelationStudy") -> Iterator[str]:
    from vcdr_dicom.tabular.tables import csv_lines

    summaries = list(study.summaries())
    return csv_lines(list(summaries[0]), (summary.values() for summary in summaries))
