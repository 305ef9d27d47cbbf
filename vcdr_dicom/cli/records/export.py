"""`vcdr export`."""

import os
import secrets
import sys
from pathlib import Path
from typing import Annotated

import typer

from vcdr_dicom.cli import listing
from vcdr_dicom.cli.options import (
    ConfigOption,
    DataDirOption,
    JsonOption,
    WorkbookOption,
    open_context,
    reader_for,
)
from vcdr_dicom.cli.output import print_records, printable
from vcdr_dicom.errors import VcdrError

_KEY_BYTES = 32
_KEY_HELP = "Keeps pseudonyms the same between exports; made if absent. Without it they are new each time."


def export(
    ctx: typer.Context,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
    key_file: Annotated[Path | None, typer.Option(help=_KEY_HELP)] = None,
    day: listing.Day = None,
    since: listing.Since = None,
    until: listing.Until = None,
    device: listing.Device = None,
    model_version: listing.ModelVersion = None,
    status: listing.Outcome = None,
    refer: listing.Refer = None,
    as_json: JsonOption = False,
    workbook: WorkbookOption = None,
) -> None:
    """Print results and their RNFL values as CSV for research, without names, IDs, UIDs or dates."""
    from vcdr_dicom.service.results.research import ResearchRow, research_rows
    from vcdr_dicom.service.results.selection import describe_selection
    from vcdr_dicom.store.queries.filters import ResultFilters

    filters = listing.filters_of(ResultFilters, ctx.params)
    with open_context(config, data_dir) as context:
        key = _read_key(key_file) if key_file else secrets.token_bytes(_KEY_BYTES)
        with context.db.read() as conn:
            if selection := describe_selection(conn, filters):
                # Not among the rows, which hold no dates.
                print(printable(selection), file=sys.stderr)
        rows = research_rows(context, reader_for(context), filters, key, linkable=bool(key_file))
        print_records(ResearchRow, rows, as_csv=not as_json, workbook=workbook)


def _read_key(path: Path) -> bytes:
    try:
        if not path.exists():
            with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                print(secrets.token_hex(_KEY_BYTES), file=file)
        key = path.read_bytes().strip()
    except OSError as error:
        raise VcdrError(f"cannot use the key file {path}: {error.strerror}") from None
    if len(key) < _KEY_BYTES:
        raise VcdrError(f"the key in {path} is shorter than {_KEY_BYTES} bytes: name a new file, and one is made")
    return key
