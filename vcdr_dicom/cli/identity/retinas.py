"""`vcdr retinas`."""

from functools import partial
from typing import Annotated

import typer

from vcdr_dicom.cli.admin.jobs import LimitOption, hand_on
from vcdr_dicom.cli.identity.asking import LARGEST, YesOption, correct, print_json
from vcdr_dicom.cli.options import ConfigOption, DataDirOption, JsonOption, note_shown, open_context
from vcdr_dicom.cli.output import print_rows
from vcdr_dicom.errors import VcdrError

app = typer.Typer(help="List the photographs whose retinas are in doubt, and settle them.")

_COLUMNS = "patient_id", "patient_name", "birth_date", "acquired_at", "eye", "sop_instance_uid"


@app.callback(invoke_without_command=True)
def list_doubts(
    command: typer.Context,
    limit: LimitOption = 200,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    if hand_on(command, config=config, data_dir=data_dir, as_json=as_json):
        return
    from vcdr_dicom.service.identity.manual.doubts import open_doubts

    with open_context(config, data_dir) as context:
        with context.db.read() as conn:
            doubts = open_doubts(conn, limit)
        note_shown(context, "retinas", patients=(each.patient_key for doubt in doubts for each in doubt.photographs))
    pairs = [
        (doubt, [{name: getattr(each, name) for name in _COLUMNS} for each in doubt.photographs]) for doubt in doubts
    ]
    if as_json:
        for doubt, pair in pairs:
            print_json({"visit": doubt.visit_id, "doubt": doubt.kind, "photographs": pair})
    elif doubts:
        rows = ((doubt.visit_id, doubt.kind, *each.values()) for doubt, pair in pairs for each in pair)
        print_rows(("visit", "doubt", *_COLUMNS), rows)
        print("The web page /visits/VISIT/retinas shows each pair side by side.")
    else:
        print("No retina is in doubt.")


@app.command()
def settle(
    visit: Annotated[int, typer.Argument(min=1, max=LARGEST, help="From `vcdr retinas`.")],
    confirmed: Annotated[
        bool, typer.Option("--same-eye", "--confirm", help="The photographs are what their headers say.")
    ] = False,
    not_theirs: Annotated[str | None, typer.Option(metavar="UID", help="Withdraw this photograph of a pair.")] = None,
    whole_study: Annotated[bool, typer.Option("--whole-study", help="And all that was taken with it.")] = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Record what a clinician found on comparing the discs."""
    from vcdr_dicom.service.identity.manual.doubts import propose_confirmation, propose_disowning

    if confirmed == bool(not_theirs) or (confirmed and whole_study):
        raise VcdrError("give either --same-eye, or --not-theirs UID with or without --whole-study")
    disown = partial(propose_disowning, sop_instance_uid=str(not_theirs), whole_study=whole_study)
    with open_context(config, data_dir) as context:
        correct(
            context, partial(propose_confirmation if confirmed else disown, visit_id=visit), yes=yes, as_json=as_json
        )
