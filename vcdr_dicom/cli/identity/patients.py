"""`vcdr patients`: finding records, merging them and settling holds."""

from functools import partial
from typing import Annotated

import typer

from vcdr_dicom.cli.admin.jobs import LimitOption
from vcdr_dicom.cli.identity.asking import LARGEST, YesOption, correct, fields_of, lines_of, print_json
from vcdr_dicom.cli.options import ConfigOption, DataDirOption, JsonOption, note_shown, open_context
from vcdr_dicom.cli.output import printable
from vcdr_dicom.errors import VcdrError

app = typer.Typer(help="Find patients' records, merge them, and settle holds.", no_args_is_help=True)

_HOW_TO_SETTLE = """One person:        vcdr patients merge RECORD --into RECORD
Different people:  vcdr patients settle RECORD --different-people
One of the others: vcdr patients settle RECORD --owner RECORD"""


@app.command()
def find(
    text: Annotated[str, typer.Argument(help="An ID, or the start of a name.")],
    limit: LimitOption = 20,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """List records with their numbers and studies."""
    from vcdr_dicom.service.identity.manual.files import record_of
    from vcdr_dicom.store.queries.names import find_patients

    with open_context(config, data_dir) as context:
        with context.db.read() as conn:
            records = [record_of(conn, each) for each in find_patients(conn, text.strip(), limit)]
        note_shown(context, "records", patients=(record.patient.id for record in records))
    for record in records:
        if as_json:
            print_json(fields_of(record))
        else:
            print(*map(printable, lines_of(record)), sep="\n")
    if not (records or as_json):
        print("No record matches.")


@app.command()
def holds(
    limit: LimitOption = 200, as_json: JsonOption = False, config: ConfigOption = None, data_dir: DataDirOption = None
) -> None:
    """List the IDs whose records wait for someone to say who is who."""
    from vcdr_dicom.service.identity.manual.files import open_holds

    with open_context(config, data_dir) as context:
        with context.db.read() as conn:
            found = open_holds(conn, limit)
        note_shown(context, "holds", patients=(record.patient.id for hold in found for record in hold))
    for hold in found:
        if as_json:
            first = hold[0].patient
            print_json({"patient_id": first.patient_id, "issuer": first.issuer, "records": [*map(fields_of, hold)]})
        else:
            print(*(printable(line) for record in hold for line in lines_of(record)), "", sep="\n")
    if not as_json:
        print(_HOW_TO_SETTLE if found else "No patient is held.")


@app.command()
def merge(
    records: Annotated[list[int], typer.Argument(min=1, max=LARGEST, help="Numbers from `vcdr patients find`.")],
    into: Annotated[int, typer.Option(min=1, max=LARGEST, metavar="RECORD", help="The one whose details are right.")],
    yes: YesOption = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Make several records one patient, whatever their IDs."""
    from vcdr_dicom.service.identity.manual.patients import propose_merge

    with open_context(config, data_dir) as context:
        correct(context, partial(propose_merge, records=records, into=into), yes=yes, as_json=as_json)


@app.command()
def settle(
    record: Annotated[int, typer.Argument(min=1, max=LARGEST, help="A number from `vcdr patients holds`.")],
    apart: Annotated[bool, typer.Option("--different-people", help="Each record with its ID is a person.")] = False,
    owner: Annotated[
        int | None, typer.Option(min=1, max=LARGEST, metavar="RECORD", help="What waits in it is this record's.")
    ] = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Say who is who in a hold."""
    from vcdr_dicom.service.identity.manual.patients import propose_different_people, propose_owner

    if apart == bool(owner):
        raise VcdrError("give either --different-people or --owner RECORD")
    propose = partial(propose_owner, owner=owner) if owner else partial(propose_different_people)
    with open_context(config, data_dir) as context:
        correct(context, partial(propose, record=record), yes=yes, as_json=as_json)
