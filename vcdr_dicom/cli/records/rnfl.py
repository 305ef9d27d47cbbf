"""`vcdr rnfl`: OCT exams in and out."""

import json
from pathlib import Path
from typing import Annotated

import typer

from vcdr_dicom.cli.listing import filters_of
from vcdr_dicom.cli.options import ConfigOption, DataDirOption, open_context, operator, reader_for, without_collection
from vcdr_dicom.cli.output import print_rows, printable
from vcdr_dicom.clinical.oct.exam import DISC_AREA, MEAN, QUADRANTS, SIGNAL, Clock, Differing
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.tabular.cells import DateOrder

app = typer.Typer(help="Import and list OCT exams of the retinal nerve fibre layer.", no_args_is_help=True)

_CLOCK_HELP = "How the table numbers clock hours. dicom: 3 is nasal in both eyes. page: clockwise as the eye is seen."
_ENCODING_HELP = "A CSV file's encoding, such as windows-1251. UTF-8, UTF-16 and Windows-1252 need none."
_DIFFERING_HELP = "What to do with an earlier import's row that has other values for the same patient, eye and day."


@app.command("import")
def import_table(
    file: Annotated[Path, typer.Argument(help="A CSV or Excel table, with a row for each eye and exam.")],
    issuer: Annotated[str | None, typer.Option(help="Whose patient IDs these are. [default: site_issuer]")] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="The order of day, month and year.")] = None,
    clock: Annotated[Clock | None, typer.Option(help=_CLOCK_HELP)] = None,
    differing: Annotated[Differing | None, typer.Option(help=_DIFFERING_HELP)] = None,
    encoding: Annotated[str | None, typer.Option(help=_ENCODING_HELP)] = None,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Store a table's exams: all of them, or none if a row is bad."""
    from vcdr_dicom.service.oct.tables import import_entries
    from vcdr_dicom.service.oct.unmatched import pairing_notes
    from vcdr_dicom.tabular.oct_exams import read_spreadsheet

    with open_context(config, data_dir, create=True) as context, without_collection():
        whose = context.settings.site_issuer if issuer is None else issuer.strip()
        table = read_spreadsheet(file, issuer=whose, date_order=date_order, clock=clock, encoding=encoding)
        done = import_entries(context, table.entries, clock=clock, differing=differing, actor=operator())
        with context.db.read() as conn:
            notes = [*table.notes, *pairing_notes(conn, table.entries)]
    replaced = f", {done.replaced} replaced" if done.replaced else ""
    print(f"Exams: {done.added} added, {done.already_there} already there{replaced}.")
    if table.ignored_columns:
        print(printable(f"Columns not used: {', '.join(table.ignored_columns)}."))
    for note in notes:
        print(printable(note))


@app.command()
def withdraw(
    file: Annotated[Path, typer.Argument(help="The imported file's name. The file need not exist any more.")],
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Take back an import, such as one made with the wrong --issuer, --date-order or --clock."""
    from vcdr_dicom.service.oct.tables import withdraw_table

    with open_context(config, data_dir) as context:
        count = withdraw_table(context, file.name, operator())
    if not count:
        raise VcdrError(f"no exam stands that was imported from a file named {file.name}")
    print(f"Exams: {count} withdrawn.")


@app.command("list")
def list_exams(
    patient: Annotated[str | None, typer.Option(help="Only this patient ID.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One object a line, with all values and sources.")] = False,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """List the stored exams, each once, and then those that need review."""
    from vcdr_dicom.store.queries.filters import Filters
    from vcdr_dicom.store.records.oct import examined_patients, listed_exams

    filters = filters_of(Filters, {"patient": patient})
    with open_context(config, data_dir) as context:
        with context.db.read() as conn:
            listed = list(listed_exams(conn, filters.patient))
            whose = examined_patients(conn, filters.patient)
        reader_for(context).note("viewed", "rnfl", filters, {"patients": whose})
    if as_json:
        for patient_id, issuer, exam in listed:
            print(json.dumps({"patient_id": patient_id, "issuer": issuer, **exam.summary()}))
        return
    shown = (MEAN, *QUADRANTS, DISC_AREA, SIGNAL)
    print_rows(
        (
            "Patient",
            "Issuer",
            "Eye",
            "Date",
            "Mean",
            "Sup.",
            "Nas.",
            "Inf.",
            "Temp.",
            "Disc",
            "Signal",
            "Source",
        ),
        (
            (patient_id, issuer, e.eye, e.exam_date, *map(e.shown, shown), e.provenance)
            for patient_id, issuer, e in listed
        ),
    )
