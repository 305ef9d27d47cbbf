"""Showing records, and asking before a correction is made."""

import json
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any

import typer

from vcdr_dicom.cli.options import operator, reader_for
from vcdr_dicom.cli.output import printable

if TYPE_CHECKING:
    from vcdr_dicom.service.context import Context
    from vcdr_dicom.service.identity.manual.files import Record
    from vcdr_dicom.service.identity.manual.proposals import Propose

LARGEST = 2**63 - 1
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
WhoseOption = Annotated[
    int | None, typer.Option("--record", min=1, max=LARGEST, help="Whose, where several patients have that UID.")
]


def correct(context: "Context", propose: "Propose", *, yes: bool, as_json: bool) -> None:
    """The question goes to standard error, so that the output holds only the changes made."""
    from vcdr_dicom.service.identity.manual.history import listed
    from vcdr_dicom.service.identity.manual.proposals import ask, carry_out

    seen = None
    if not yes:
        proposal, seen = ask(context, reader_for(context), propose)
        lines = [line for record in proposal.records for line in lines_of(record)]
        for line in (*lines, "", *(f"Warning: {each}" for each in proposal.warnings), proposal.effect):
            typer.echo(printable(line), err=True)
        typer.confirm(printable(proposal.question), abort=True, err=True)
    with redirect_stdout(sys.stderr):  # The service's code logs as it works.
        made = carry_out(context, propose, actor=operator(), seen=seen)
    with context.db.read() as conn:
        changes = [listed(conn, change) for change in made]
    for change in changes:
        if as_json:
            print_json(vars(change))
        elif change.undone_at:
            print(printable(f"Undone: {change.sentence}"))
        else:
            print(printable(f"{change.sentence} To take it back: vcdr changes undo {change.id}"))


def lines_of(record: "Record") -> Iterator[str]:
    from vcdr_dicom.service.identity.manual.files import describe

    yield describe(record.patient) + (": held" if record.patient.held else "")
    for study in record.studies:
        yield f"    {study}; study {study.first.study_uid}"
    if record.exam_count:
        yield f"    OCT values of {record.exam_count} eye exam(s)"


def fields_of(record: "Record") -> dict[str, Any]:
    studies = [
        {
            "study_uid": study.first.study_uid,
            "date": study.first.acquired_at.date(),
            "accession": study.first.accession,
            "images": [each.sop_instance_uid for each in study.standing],
            "withdrawn": [each.sop_instance_uid for each in study.results if each.withdrawn],
        }
        for study in record.studies
    ]
    names = "patient_id", "issuer", "name", "birth_date", "sex", "held"
    details = {name: getattr(record.patient, name) for name in names}
    return {"record": record.patient.id, **details, "studies": studies, "oct_exams": record.exam_count}


def print_json(fields: dict[str, Any]) -> None:
    def spelt(day: date) -> str:
        return day.isoformat()

    print(json.dumps(fields, default=spelt))
