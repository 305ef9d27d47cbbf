"""`vcdr changes`."""

from functools import partial
from typing import Annotated

import typer

from vcdr_dicom.cli.admin.jobs import LimitOption, hand_on
from vcdr_dicom.cli.identity.asking import LARGEST, YesOption, correct, print_json
from vcdr_dicom.cli.options import ConfigOption, DataDirOption, JsonOption, note_shown, open_context
from vcdr_dicom.cli.output import print_rows

app = typer.Typer(help="List merges, moves, withdrawals and settled doubts, and undo them.")


@app.callback(invoke_without_command=True)
def list_changes(
    command: typer.Context,
    patient: Annotated[str | None, typer.Option(help="Only this patient ID.")] = None,
    limit: LimitOption = 200,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    if hand_on(command, config=config, data_dir=data_dir, as_json=as_json):
        return
    from vcdr_dicom.service.identity.manual.history import recent_changes, records_named
    from vcdr_dicom.store.identity.files import records_with_id

    with open_context(config, data_dir) as context:
        with context.db.read() as conn:
            keys = None if patient is None else [each.id for each in records_with_id(conn, patient.strip())]
            changes = recent_changes(conn, keys, limit)
        note_shown(context, "changes", patients=records_named(changes))
    if as_json:
        for change in changes:
            print_json(vars(change))
    elif changes:
        rows = ((each.id, each.created_at, each.actor, each.undone_at, each.sentence) for each in changes)
        print_rows(("id", "at", "actor", "undone", "what was done"), rows)
    else:
        print("There are no changes.")


@app.command()
def undo(
    number: Annotated[int, typer.Argument(min=1, max=LARGEST, help="From `vcdr changes`.")],
    yes: YesOption = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Take a change back."""
    from vcdr_dicom.service.identity.manual.history import propose_undo

    with open_context(config, data_dir) as context:
        correct(context, partial(propose_undo, change_id=number), yes=yes, as_json=as_json)
