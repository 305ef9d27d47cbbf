"""The options that the commands which list records share."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar, cast

import typer

from vcdr_dicom.cli.options import ConfigOption, DataDirOption, JsonOption, WorkbookOption, open_context, reader_for
from vcdr_dicom.cli.output import print_records
from vcdr_dicom.errors import VcdrError

if TYPE_CHECKING:
    from pydantic import BaseModel

    from vcdr_dicom.service.results.reader import Reader
    from vcdr_dicom.store.queries.filters import EventFilters, ResultFilters, Scope, VisitFilters

AnyFilters = TypeVar("AnyFilters", bound="Scope")
ListFilters = TypeVar("ListFilters", bound="VisitFilters | ResultFilters | EventFilters")
AnyPage = TypeVar("AnyPage")
TABLE_ROWS = 50

Search = Annotated[str | None, typer.Option(help="The start of a patient's name or ID, or an accession number.")]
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


def listing_options(
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
    search: Search = None,
    patient: Patient = None,
    issuer: Issuer = None,
    accession: Accession = None,
    study: Study = None,
    day: Day = None,
    since: Since = None,
    until: Until = None,
    limit: Limit = None,
    as_json: JsonOption = False,
    as_csv: Csv = False,
    workbook: WorkbookOption = None,
) -> None:
    """Whose records, of when, and in which form."""


def result_options(
    device: Device = None, model_version: ModelVersion = None, status: Outcome = None, refer: Refer = None
) -> None:
    """Which kind of result."""


def with_options(*groups: Callable[..., None]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command the groups' parameters too. Its first parameter then gets the values of all, by name."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = list(inspect.signature(command).parameters.values())[1:]
        shared = [parameter for group in groups for parameter in inspect.signature(group).parameters.values()]

        def run(**options: Any) -> None:
            command(options, **{parameter.name: options[parameter.name] for parameter in own})

        run.__name__, run.__doc__ = command.__name__, command.__doc__
        run.__signature__ = inspect.Signature([*shared, *own])  # type: ignore[attr-defined]
        return run

    return decorate


@dataclass(frozen=True)
class Listing(Generic[ListFilters]):
    """What a command was asked to list."""

    reader: "Reader"
    filters: ListFilters
    options: dict[str, Any]

    @property
    def is_export(self) -> bool:
        return any(self.options[form] for form in ("as_json", "as_csv", "workbook"))

    def export(
        self, model: type["BaseModel"], read: Callable[[ListFilters, int | None], Iterable["BaseModel"]]
    ) -> None:
        limit, workbook = self.options["limit"], self.options["workbook"]
        if workbook:
            self.reader.check_fits_sheet(self.filters, limit)
        print_records(model, read(self.filters, limit), as_csv=self.options["as_csv"], workbook=workbook)

    def first_page(self, read: Callable[[ListFilters, None, int], AnyPage], **narrower: object) -> AnyPage:
        return read(
            cast(ListFilters, self.filters.model_copy(update=narrower)), None, self.options["limit"] or TABLE_ROWS
        )


@contextmanager
def open_listing(kind: type[ListFilters], options: dict[str, Any]) -> Iterator[Listing[ListFilters]]:
    filters = filters_of(kind, options)
    with open_context(options["config"], options["data_dir"]) as context:
        yield Listing(reader_for(context), filters, options)


def filters_of(kind: type[AnyFilters], options: dict[str, Any]) -> AnyFilters:
    """From a command's options, which are named as the filters are."""
    from pydantic import ValidationError

    from vcdr_dicom.store.queries.filters import explain

    if options.get("as_json") and options.get("as_csv"):
        raise VcdrError("choose --json or --csv, not both")
    if options.get("workbook") and (options.get("as_json") or options.get("as_csv")):
        raise VcdrError("--xlsx goes with neither --json nor --csv")
    if day := options.get("day"):
        if options["since"] or options["until"]:
            raise VcdrError("give --date, or else --since and --until")
        options = options | {"since": day, "until": day}
    try:
        return kind.model_validate({name: options.get(name) for name in kind.model_fields})
    except ValidationError as error:
        raise VcdrError(f"wrong filter: {explain(error.errors())}") from None
