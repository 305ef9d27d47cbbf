"""Finding results, for the commands, the API and the page alike."""

from collections.abc import Iterator, Sequence
from datetime import datetime, time
from typing import Any

from sqlalchemy import Column, Connection, Select, false, func, select

from vcdr_dicom.store.accounts.users import name_as_stored
from vcdr_dicom.store.queries.cursors import Place
from vcdr_dicom.store.queries.filters import Filters, ResultFilters, Scope, StudyFilters
from vcdr_dicom.store.queries.names import has_accession, searched
from vcdr_dicom.store.queries.paging import Changes, Condition, Narrowing, Page, exceeds, plan, read_page, unindexed
from vcdr_dicom.store.records.results import IS_PHOTOGRAPH, MAY_BE_PHOTOGRAPH, RESULTS, StoredResult
from vcdr_dicom.store.rows import batches
from vcdr_dicom.store.schema.core import patients, results, reviews
from vcdr_dicom.store.schema.indexes import STANDS

SEARCHED_PATIENTS = 20
"""A page names so many of the patients who match. Its list covers them all."""
_LISTED_VALUES = 200
_SHORT_PERIOD_ROWS = 200_000
"""Up to so many, listing a period's results for each batch of an export costs little beside the batch."""


def find_results(
    conn: Connection, filters: ResultFilters, after: str | None, size: int, *, photographs_only: bool = False
) -> Page[StoredResult]:
    order = results.c.risk if filters.order == "risk" else results.c.acquired_at
    query = matching_results(conn, filters)
    if photographs_only:
        accession = filters.accession or filters.search
        query = query.where(unindexed(MAY_BE_PHOTOGRAPH | (has_accession(accession) if accession else false())))
    # Where superseded rows are listed, none gives its place to another.
    return read_page(conn, StoredResult, query, order, after, size, None if filters.superseded else _CHANGES)


def matching_results(conn: Connection, filters: ResultFilters) -> Select[Any]:
    query = RESULTS.where(*plan(conn, results.c.id, *_conditions(conn, filters)))
    return query.where(results.c.eye == filters.eye) if filters.eye else query


def results_by_patient(conn: Connection, filters: ResultFilters, after: str | None, size: int) -> Page[StoredResult]:
    """Analysed photographs whose patient is known for sure, each patient's together."""
    narrowings, walked = _conditions(conn, filters)
    conditions = [*(narrowing.condition for narrowing in narrowings), *walked, IS_PHOTOGRAPH]
    query = RESULTS.where(*map(unindexed, [*conditions, ~patients.c.held]))
    if (period := within(results.c.acquired_at, filters)) is not None:
        taken_then = select(results.c.id).where(period).correlate(None)
        if conn.dialect.name != "sqlite":
            query = query.where(period)
        elif not exceeds(conn, taken_then, _SHORT_PERIOD_ROWS):
            # The walk by patient then passes over all other rows without reading them.
            query = query.where(unindexed(results.c.id.in_(taken_then)))
    return read_page(conn, StoredResult, query, results.c.patient_key, after, size, _CHANGES)


def first_photographs_at(conn: Connection, patient_keys: Sequence[int]) -> dict[int, datetime]:
    """By patient."""
    key = results.c.patient_key
    first = select(key, func.min(results.c.acquired_at)).where(unindexed(STANDS & MAY_BE_PHOTOGRAPH)).group_by(key)
    return {row[0]: row[1] for some in batches(patient_keys) for row in conn.execute(first.where(key.in_(some)))}


def patient_keys(conn: Connection, filters: Scope) -> list[int]:
    """The records that have the filter's patient ID."""
    if not filters.patient:
        return []
    query = select(patients.c.id).where(patients.c.patient_id == filters.patient)
    return list(conn.scalars(query.where(patients.c.issuer == filters.issuer) if filters.issuer else query))


def identity_narrowings(conn: Connection, filters: Scope) -> Iterator[Narrowing]:
    """The filters that leave only a handful of results."""
    if filters.accession:
        yield Narrowing(has_accession(filters.accession))
    if filters.study:
        yield Narrowing(results.c.study_uid == filters.study)
    if filters.patient:
        yield Narrowing(results.c.patient_key.in_(patient_keys(conn, filters)))


def kind_narrowings(conn: Connection, filters: Filters) -> Iterator[Narrowing]:
    """The filters that leave a share of all results, the likely smallest first."""
    if filters.device:
        devices = devices_like(filters.device, known_devices(conn))
        yield Narrowing(results.c.device.in_(devices), keeps_order=len(devices) == 1)
    for name, value in (
        ("referred", filters.refer),
        ("status", filters.status),
        ("model_version", filters.model_version),
    ):
        if value is not None:
            yield Narrowing(results.c[name] == value, keeps_order=True)


def devices_like(name: str, known: list[str]) -> list[str]:
    """A whole name stands for that camera alone, and a part for all that have it."""
    alike = [device for device in known if name.casefold() in device.casefold()]
    return alike if alike and name not in known else [name]


def study_conditions(conn: Connection, filters: StudyFilters) -> list[Condition]:
    """For a query that reads its results by patient."""
    conditions = [*(each.condition for each in kind_narrowings(conn, filters)), within(results.c.acquired_at, filters)]
    return [unindexed(condition) for condition in conditions if condition is not None]


def within(moment: Column[Any], filters: Scope) -> Condition | None:
    """For a camera's time, which is stored as its clock read."""
    if not (filters.since or filters.until):
        return None
    first, last = filters.since or datetime.min, filters.until or datetime.max
    return moment.between(datetime.combine(first, time.min), datetime.combine(last, time.max))


def known_devices(conn: Connection) -> list[str]:
    return distinct_values(conn, results.c.device)


def known_cameras(conn: Connection) -> list[str]:
    """The devices that have taken a photograph, which an OCT scanner has not."""
    photograph = select(results.c.id).where(unindexed(IS_PHOTOGRAPH)).limit(1)
    return [each for each in known_devices(conn) if conn.scalar(photograph.where(results.c.device == each))]


def known_model_versions(conn: Connection) -> list[str]:
    return distinct_values(conn, results.c.model_version)


def distinct_values(conn: Connection, column: Column[Any]) -> list[str]:
    """Hops from each value to the next in the column's index, where DISTINCT would read every row."""
    hop = select(func.min(column).label("value")).cte(recursive=True)
    following = select(func.min(column)).where(column > hop.c.value).scalar_subquery()
    hop = hop.union_all(select(following).where(hop.c.value.is_not(None)))
    return [value for value in conn.scalars(select(hop).limit(_LISTED_VALUES)) if value]


def _places_at(conn: Connection, order: Column[Any], version: int) -> dict[int, Place]:
    """A result takes the place of the one that it superseded."""
    replaced = conn.execute(
        select(results.c.id, results.c.superseded_by, order).where(results.c.superseded_by > version)
    )
    successors, places = {}, {}
    for key, successor, value in replaced:
        successors[key] = successor
        if key <= version:
            places[key] = Place.of(value, key)
    heirs: dict[int, Place] = {}
    for key, place in places.items():
        passed = set()
        while key in successors and key not in passed:
            passed.add(key)
            key = successors[key]
        heirs[key] = max(place, heirs.get(key, place))
    return heirs


_CHANGES = Changes(results.c.id, select(func.max(results.c.id)), _places_at)


def _conditions(conn: Connection, filters: ResultFilters) -> tuple[list[Narrowing], list[Condition]]:
    narrowings = [
        *identity_narrowings(conn, filters),
        *_review_narrowings(conn, filters),
        *kind_narrowings(conn, filters),
    ]
    walked: list[Condition] = [] if filters.superseded else [STANDS]
    if filters.search:
        narrowings.insert(0, searched(conn, filters.search, results.c.patient_key, has_accession(filters.search)))
    if (period := within(results.c.acquired_at, filters)) is not None:
        if filters.order == "date":
            walked.append(period)
        else:
            narrowings.append(Narrowing(period))
    return narrowings, walked


def _review_narrowings(conn: Connection, filters: ResultFilters) -> Iterator[Narrowing]:
    if filters.user:
        is_theirs = reviews.c.reviewer == name_as_stored(conn, filters.user)
        yield Narrowing(is_theirs, through=(results.c.review_id, select(reviews.c.id).where(is_theirs)))
    if filters.review:
        yield Narrowing(results.c.verdict == (None if filters.review == "none" else filters.review), keeps_order=True)
