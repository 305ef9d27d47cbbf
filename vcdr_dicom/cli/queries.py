"""`vcdr results` and `vcdr audit`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from vcdr_dicom.cli.options import ConfigOption, DataDirOption, JsonOption, open_context, operator
from vcdr_dicom.cli.output import print_records, print_rows
from vcdr_dicom.errors import VcdrError

if TYPE_CHECKING:
    from vcdr_dicom.service.records import Result
    from vcdr_dicom.store.event_queries import Event
    from vcdr_dicom.store.filters import Filters

AnyFilters = TypeVar("AnyFilters", bound="Filters")
TABLE_ROWS = 50

Patient = Annotated[str | None, typer.Option("--patient", "--patient-id", help="The patient's ID.")]
Issuer = Annotated[str | None, typer.Option(help="Whose ID that is.")]
Accession = Annotated[str | None, typer.Option(help="The accession number.")]
Study = Annotated[str | None, typer.Option(help="The Study Instance UID.")]
Day = Annotated[str | None, typer.Option("--date", metavar="YYYY-MM-DD", help="One day.")]
Since = Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="The first day.")]
Until = Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="The last day.")]
Device = Annotated[str | None, typer.Option(help="The camera's maker and model, or a part of that.")]
ModelVersion = Annotated[str | None, typer.Option(help="The version of the models.")]
Outcome = Annotated[str | None, typer.Option("--status", "--outcome", help="measured, ungradable, skipped or error.")]
Refer = Annotated[bool | None, typer.Option("--refer/--no-refer", help="With or without advice to refer.")]
Limit = Annotated[int | None, typer.Option(min=1, max=10**9, help=f"[default: {TABLE_ROWS} in a table, else all]")]
Csv = Annotated[bool, typer.Option("--csv", help="Print CSV.")]


def results(
    ctx: typer.Context,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
    patient: Patient = None,
    issuer: Issuer = None,
    search: Annotated[str | None, typer.Option(help="The start of a patient's name or ID.")] = None,
    accession: Accession = None,
    study: Study = None,
    day: Day = None,
    since: Since = None,
    until: Until = None,
    device: Device = None,
    model_version: ModelVersion = None,
    status: Outcome = None,
    refer: Refer = None,
    user: Annotated[str | None, typer.Option(help="The reviewer.")] = None,
    review: Annotated[str | None, typer.Option(help="none, accepted, rejected or corrected.")] = None,
    superseded: Annotated[bool, typer.Option("--all", help="Also list superseded results.")] = False,
    order: Annotated[str, typer.Option(help="date (newest first) or risk (highest first).")] = "date",
    limit: Limit = None,
    as_json: JsonOption = False,
    as_csv: Csv = False,
) -> None:
    """List the stored outcomes that stand."""
    from itertools import islice

    from vcdr_dicom.analysis.findings import NOTICE
    from vcdr_dicom.service.lookups import Reader
    from vcdr_dicom.service.records import Result
    from vcdr_dicom.store.filters import ResultFilters

    filters = filters_of(ResultFilters, ctx.params)
    with open_context(config, data_dir) as context:
        reader = Reader(context, operator(), "cli")
        if as_json or as_csv:
            return print_records(Result, islice(reader.all_results(filters), limit), as_csv=as_csv)
        page = reader.results(filters, None, limit or TABLE_ROWS)
    columns = "id", "acquired_at", "patient_id", "patient_name", "eye", "status", "vcdr", "risk", "refer", "verdict"
    columns += ("superseded_by",) * superseded  # type: ignore[assignment]
    rows = ([*(getattr(result, name) for name in columns), _notes(result)] for result in map(Result.of, page.items))
    print_rows([*columns, "notes"], rows)
    _say_if_cut(page.next)
    return print(NOTICE)


def audit(
    ctx: typer.Context,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
    patient: Patient = None,
    issuer: Issuer = None,
    accession: Accession = None,
    study: Study = None,
    day: Day = None,
    since: Since = None,
    until: Until = None,
    device: Device = None,
    model_version: ModelVersion = None,
    status: Outcome = None,
    refer: Refer = None,
    user: Annotated[str | None, typer.Option(help="Who acted: a user, or a sender's AE title.")] = None,
    action: Annotated[str | None, typer.Option(help="What was done, such as login or viewed.")] = None,
    limit: Limit = None,
    as_json: JsonOption = False,
    as_csv: Csv = False,
) -> None:
    """List who did what and when, newest first. Times are in UTC."""
    from itertools import islice

    from vcdr_dicom.service.lookups import Reader
    from vcdr_dicom.store.event_queries import Event
    from vcdr_dicom.store.filters import EventFilters

    filters = filters_of(EventFilters, ctx.params)
    with open_context(config, data_dir) as context:
        reader = Reader(context, operator(), "cli")
        if as_json or as_csv:
            return print_records(Event, islice(reader.all_events(filters), limit), as_csv=as_csv)
        page = reader.events(filters, None, limit or TABLE_ROWS)
    print_events(page.items)
    return _say_if_cut(page.next)


def print_events(events: list["Event"]) -> None:
    rows = ((e.at, e.action, e.actor, e.patient_id, e.result_id, e.details) for e in events)
    print_rows(("at (UTC)", "action", "actor", "patient_id", "result", "detail"), rows)


def filters_of(kind: type[AnyFilters], options: dict[str, Any]) -> AnyFilters:
    """From a command's options, which are named as the filters are."""
    from pydantic import ValidationError

    from vcdr_dicom.store.filters import explain

    if options.get("as_json") and options.get("as_csv"):
        raise VcdrError("choose --json or --csv, not both")
    if day := options.get("day"):
        if options["since"] or options["until"]:
            raise VcdrError("give --date, or else --since and --until")
        options = options | {"since": day, "until": day}
    try:
        return kind.model_validate({name: options.get(name) for name in kind.model_fields})
    except ValidationError as error:
        raise VcdrError(f"wrong filter: {explain(error.errors())}") from None


def _notes(result: "Result") -> str:
    is_exam = result.status == "measured" and result.vcdr is None
    notes = [result.reason, "Refer for asymmetry." * result.refer_by_asymmetry, *result.warnings]
    return " ".join(filter(None, ["OCT exam." * is_exam, *notes]))


def _say_if_cut(next_page: str | None) -> None:
    if next_page:
        print("There are more: raise --limit, or use --json or --csv for all.", file=sys.stderr)
