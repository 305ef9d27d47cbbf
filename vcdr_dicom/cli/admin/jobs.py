"""`vcdr jobs` and `vcdr notices`: what waits, what failed, and what an administrator has to see to."""

import json
from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from vcdr_dicom.cli.options import ConfigOption, DataDirOption, JsonOption, note_shown, open_context, operator
from vcdr_dicom.cli.output import print_rows, printable
from vcdr_dicom.clock import when
from vcdr_dicom.errors import VcdrError

if TYPE_CHECKING:
    from vcdr_dicom.store.records.notices import Notice

jobs_app = typer.Typer(help="List the jobs that wait or failed, and retry them.")
notices_app = typer.Typer(help="List what needs an administrator, such as objects to remove from the PACS.")

LimitOption = Annotated[int, typer.Option(min=1, help="The most to list.")]
Numbers = Annotated[list[int] | None, typer.Argument(min=1, max=2**63 - 1, show_default=False)]
COLUMNS = ("id", "kind", "lane", "state", "attempts", "due_at", "patient_id", "sop_instance_uid", "last_error")
_NAMING = ("patient_id", "patient_name", "issuer", "birth_date")


class JobState(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    FAILED = "failed"


@jobs_app.callback(invoke_without_command=True)
@jobs_app.command("list")
def list_jobs(
    command: typer.Context,
    state: JobState | None = None,
    limit: LimitOption = 200,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """List unfinished jobs, failed ones first, each with its last error."""
    if hand_on(command, config=config, data_dir=data_dir):
        return
    from vcdr_dicom.service.results.reader import subjects
    from vcdr_dicom.store import queue
    from vcdr_dicom.store.records import notices

    with open_context(config, data_dir) as context:
        with context.db.read() as conn:
            rows, lanes = queue.list_jobs(conn, state, limit), queue.queue_stats(conn)
            open_notices = [] if as_json else notices.open_notices(conn)
        note_shown(context, "queue", **subjects([*rows, *open_notices]))
    if as_json:
        # Monitors keep these lines in their logs.
        _print_json({name: value for name, value in vars(row).items() if name not in _NAMING} for row in rows)
        return
    if rows:
        print_rows(COLUMNS, ([getattr(row, column) for column in COLUMNS] for row in rows))
    for lane in lanes:
        print(printable(f"{lane.lane}: {lane.waiting} waiting, {lane.running} running, {lane.failed} failed"))
    if not lanes:
        print("No job is waiting, running or failed.")
    _print_notices(open_notices)


@jobs_app.command()
def retry(
    ids: Numbers = None,
    everything: Annotated[bool, typer.Option("--all", help="Every job that has failed or waits for its time.")] = False,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Try jobs again now, with a fresh count of attempts."""
    from vcdr_dicom.store import queue

    if bool(ids) == everything:
        raise VcdrError("give the numbers of the jobs, or --all")
    with open_context(config, data_dir) as context, context.db.write() as conn:
        count = queue.retry(conn, ids or None, operator())
        if ids and count < len(set(ids)):
            raise VcdrError("not all of those jobs are waiting or failed: see `vcdr jobs`")
    print(f"{count} job(s) will be tried again.")


@jobs_app.command()
def cancel(
    ids: Numbers = None,
    destination: Annotated[str | None, typer.Option(help="Every unsent delivery to this destination.")] = None,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Give up on failed jobs, or on deliveries that wait."""
    from vcdr_dicom.store import queue
    from vcdr_dicom.store.records.objects import lane_of

    if bool(ids) == bool(destination):
        raise VcdrError("give the numbers of the jobs, or --destination")
    with open_context(config, data_dir) as context, context.db.write() as conn:
        count = queue.cancel(conn, operator(), job_ids=ids or (), lane=destination and lane_of(destination))
        if ids and count < len(set(ids)):
            raise VcdrError("only failed jobs and waiting deliveries can be cancelled: see `vcdr jobs`")
    print(f"{count} job(s) cancelled.")


@notices_app.callback(invoke_without_command=True)
def list_notices(
    command: typer.Context,
    limit: LimitOption = 200,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    if hand_on(command, config=config, data_dir=data_dir):
        return
    from vcdr_dicom.service.results.reader import subjects
    from vcdr_dicom.store.records import notices

    with open_context(config, data_dir) as context:
        with context.db.read() as conn:
            rows = notices.open_notices(conn, limit)
        note_shown(context, "queue", **subjects(rows))
    if as_json:
        _print_json(map(vars, rows))
    elif rows:
        _print_notices(rows)
    else:
        print("There are no notices.")


@notices_app.command()
def dismiss(
    number: Annotated[int, typer.Argument(min=1, max=2**63 - 1)],
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Remove a notice that has been seen to."""
    from vcdr_dicom.store.records import notices

    with open_context(config, data_dir) as context, context.db.write() as conn:
        if not notices.dismiss(conn, number, operator()):
            raise VcdrError(f"there is no notice {number}")


@notices_app.command()
def settle(
    record: Annotated[int, typer.Argument(min=1, max=2**63 - 1, help="The patient record whose birth date is right.")],
    same_person: Annotated[bool, typer.Option("--same-person/--different-people", show_default=False)],
    records: Annotated[
        list[int] | None,
        typer.Option("--with", min=1, max=2**63 - 1, metavar="RECORD", help="A record to merge into it."),
    ] = None,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Settle a hold without a question, as `vcdr patients merge` and `settle` do with one."""
    from vcdr_dicom.service.identity.merges import settle_patient

    with open_context(config, data_dir) as context, context.db.write() as conn:
        settle_patient(conn, context.settings, record, same_person=same_person, actor=operator(), records=records or ())
    print("The records are now one patient." if same_person else "The records stay different patients.")


def hand_on(command: typer.Context, **options: object) -> bool:
    """Whether a subcommand follows. It inherits the options that were typed before its name."""
    if command.invoked_subcommand:
        command.default_map = {command.invoked_subcommand: options}
    return bool(command.invoked_subcommand)


def _print_json(rows: Iterable[dict[str, Any]]) -> None:
    for row in rows:
        print(json.dumps(row, default=datetime.isoformat))


def _print_notices(rows: Iterable["Notice"]) -> None:
    for row in rows:
        print(f"\nNotice {row.id}, {when(row.created_at)}: {row.kind}")
        print(*map(printable, row.message.split("\n")), sep="\n")
