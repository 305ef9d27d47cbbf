"""`vcdr visits`, `vcdr results` and `vcdr audit`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from vcdr_dicom.cli.listing import listing_options, open_listing, result_options, with_options
from vcdr_dicom.cli.output import print_rows

if TYPE_CHECKING:
    from vcdr_dicom.service.results.records import Result
    from vcdr_dicom.store.queries.events import Event


@with_options(listing_options)
def visits(
    options: dict[str, Any],
    advice: Annotated[str | None, typer.Option(help="refer, 'no referral' or incomplete.")] = None,
    only: Annotated[str | None, typer.Option(help="One list: review, retake, doubt or outdated.")] = None,
    user: Annotated[str | None, typer.Option(help="Who signed.")] = None,
    order: Annotated[str, typer.Option(help="date (newest first) or urgency.")] = "date",
) -> None:
    """List the advice that stands for each visit."""
    from vcdr_dicom.clinical.decision import SCOPE
    from vcdr_dicom.service.results.visits import ListedVisit
    from vcdr_dicom.store.queries.filters import VisitFilters

    with open_listing(VisitFilters, options) as listing:
        if listing.is_export:
            return listing.export(ListedVisit, listing.reader.all_visits)
        page = listing.first_page(listing.reader.visits)
    columns = "id", "date", "patient_id", "patient_name", "advice", "signed_by", "cautions"
    listed = map(ListedVisit.of, page.items)
    rows = ([*(getattr(visit, name) for name in columns), "; ".join(visit.reasons)] for visit in listed)
    print_rows([*columns, "reasons"], rows)
    _say_if_cut(page.next)
    return print(f"{SCOPE} It is automatic unless it is signed, and no result excludes disease.")


@with_options(listing_options, result_options)
def results(
    options: dict[str, Any],
    user: Annotated[str | None, typer.Option(help="The reviewer.")] = None,
    review: Annotated[str | None, typer.Option(help="none, accepted, rejected or corrected.")] = None,
    superseded: Annotated[bool, typer.Option("--all", help="Also list superseded results.")] = False,
    order: Annotated[str, typer.Option(help="date (newest first) or risk (highest first).")] = "date",
) -> None:
    """List the stored outcomes that stand."""
    from vcdr_dicom.analysis.findings import NOTICE
    from vcdr_dicom.service.results.records import Result
    from vcdr_dicom.store.queries.filters import ResultFilters

    with open_listing(ResultFilters, options) as listing:
        if listing.is_export:
            return listing.export(Result, listing.reader.all_results)
        page = listing.first_page(listing.reader.results)
    columns = [
        "id",
        "acquired_at",
        "patient_id",
        "patient_name",
        "eye",
        "status",
        "vcdr",
        "risk",
        "refer",
        "verdict",
        "advice",
    ]
    columns += ["superseded_by"] if superseded else []
    rows = ([*(getattr(result, name) for name in columns), _notes(result)] for result in map(Result.shown, page.items))
    print_rows([*columns, "notes"], rows)
    _say_if_cut(page.next)
    return print(NOTICE)


@with_options(listing_options, result_options)
def audit(
    options: dict[str, Any],
    user: Annotated[str | None, typer.Option(help="Who acted: a user, or a sender's AE title.")] = None,
    action: Annotated[str | None, typer.Option(help="What was done, such as login or viewed.")] = None,
    record: Annotated[int | None, typer.Option(help="One patient's record, where several share an ID.")] = None,
) -> None:
    """List who did what and when, newest first."""
    from vcdr_dicom.store.queries.events import Event, people_asked_for
    from vcdr_dicom.store.queries.filters import EventFilters

    with open_listing(EventFilters, options) as listing:
        if listing.is_export:
            return listing.export(Event, listing.reader.all_events)
        with listing.reader.db.read() as conn:
            people = people_asked_for(conn, listing.filters)
        parts = {f"Record {each.id}, of issuer {each.issuer!r}:\n": {"record": each.id} for each in people}
        parts = parts if len(parts) > 1 else {"": {}}
        pages = {heading: listing.first_page(listing.reader.events, **part) for heading, part in parts.items()}
    for heading, page in pages.items():
        print(heading, end="")
        print_events(page.items)
        _say_if_cut(page.next)
    return None


def print_events(events: list["Event"]) -> None:
    rows = ((e.at, e.action, e.actor, e.patient_id, e.issuer, e.result_id, e.sentence) for e in events)
    print_rows(("at", "action", "actor", "patient_id", "issuer", "result", "what happened"), rows)


def _notes(result: "Result") -> str:
    is_exam = result.status == "measured" and result.vcdr is None
    notes = [result.reason, "Refer for asymmetry." if result.refer_by_asymmetry else None, *result.warnings]
    return " ".join(filter(None, ["OCT exam." if is_exam else None, *notes]))


def _say_if_cut(next_page: str | None) -> None:
    if next_page:
        print("There are more: raise --limit, or use --json, --csv or --xlsx for all.", file=sys.stderr)
