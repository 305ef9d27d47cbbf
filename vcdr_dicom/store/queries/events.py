"""Reading the audit log, for the commands, the API and the page alike."""

import reprlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Select, any_, func, literal, select, union_all

from vcdr_dicom.clinical.identity.people import Patient
from vcdr_dicom.clock import span_of_days
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.store.accounts.users import name_as_stored
from vcdr_dicom.store.identity.lineage import lineage_of
from vcdr_dicom.store.queries.filters import EventFilters
from vcdr_dicom.store.queries.names import find_patients
from vcdr_dicom.store.queries.paging import Condition, Narrowing, Page, plan, read_page, unindexed
from vcdr_dicom.store.queries.results import (
    SEARCHED_PATIENTS,
    distinct_values,
    identity_narrowings,
    kind_narrowings,
    patient_keys,
)
from vcdr_dicom.store.queries.sentences import sentence
from vcdr_dicom.store.records.patients import PATIENTS
from vcdr_dicom.store.rows import read_all
from vcdr_dicom.store.schema.columns import Id
from vcdr_dicom.store.schema.core import audit, audit_patients, instances, patients, results

_SHORT = reprlib.Repr()
_SHORT.maxstring, _SHORT.maxdict = 48, 8
_READINGS = ("viewed", "exported")


class Event(BaseModel):
    """An entry of the audit log."""

    id: int
    at: datetime
    action: str
    actor: str = Field(description="A user, a sender's AE title, `cli:` and a system account, or `system`.")
    patient_id: str | None = Field(description="Looked up from the event's keys: null once the patient is erased.")
    sop_instance_uid: str | None
    patient_key: int | None
    instance_id: int | None
    result_id: int | None
    detail: dict[str, Any]
    issuer: str | None = Field(description="Whose ID `patient_id` is.")
    sentence: str = Field(description="The event in words, for people. Programs read `action` and `detail`.")

    @property
    def details(self) -> str:
        """The detail in a line, with long lists and hashes cut short."""
        return " ".join(f"{name}={_SHORT.repr(value).strip(chr(39))}" for name, value in self.detail.items())


def _worded(**row: Any) -> Event:
    return Event(**row, sentence=sentence(row["action"], row["actor"], row["result_id"], row["detail"]))


def _events() -> Select[Any]:
    # An image's arrival is recorded before anyone has read whose it is.
    own = results.alias()
    of_image = select(own.c.patient_key).where(own.c.instance_id == audit.c.instance_id).limit(1).scalar_subquery()
    joined = audit.outerjoin(instances, instances.c.id == audit.c.instance_id).outerjoin(
        patients, patients.c.id == func.coalesce(audit.c.patient_key, of_image)
    )
    return select(audit, patients.c.patient_id, patients.c.issuer, instances.c.sop_instance_uid).select_from(joined)


_EVENTS = _events()


def find_events(conn: Connection, filters: EventFilters, after: str | None, size: int) -> Page[Event]:
    """The newest first. Filters on results select the events of the images that have such a result."""
    if not filters.names_patients:
        return read_page(conn, _worded, matching_events(conn, filters), audit.c.at, after, size)
    narrowings, walked = _conditions(conn, filters)
    people = {person.id: person for person in people_asked_for(conn, filters)}
    if not people:
        return Page([], None)
    theirs = union_all(*(query for key in people for query in _events_of(conn, key))).subquery()
    others = map(unindexed, [*(narrowing.condition for narrowing in narrowings), *walked])
    query = _EVENTS.where(_among(conn, select(theirs.c.event_id)), *others)
    page = read_page(conn, _worded, query, audit.c.at, after, size)
    whose = defaultdict(set)
    for event_id, key in conn.execute(select(theirs).where(theirs.c.event_id.in_([each.id for each in page.items]))):
        whose[event_id].add(key)
    items = [each for event in page.items for each in _named(event, [people[key] for key in sorted(whose[event.id])])]
    return Page(items, page.next)


def matching_events(conn: Connection, filters: EventFilters) -> Select[Any]:
    """For filters that name no patient."""
    return _EVENTS.where(*plan(conn, audit.c.id, *_conditions(conn, filters)))


def people_asked_for(conn: Connection, filters: EventFilters) -> list[Patient]:
    """Those whom the filters name, each by the record that stands. Several may share an ID."""
    if filters.patient:
        keys = patient_keys(conn, filters)
    elif filters.record:
        keys = [filters.record]
    else:
        keys = (
            [each.id for each in find_patients(conn, filters.search, SEARCHED_PATIENTS + 1)] if filters.search else []
        )
        if len(keys) > SEARCHED_PATIENTS:
            raise VcdrError(f"More than {SEARCHED_PATIENTS} patients match that search. Type more of the name or ID.")
    standing = select(func.coalesce(patients.c.merged_into, patients.c.id)).where(patients.c.id.in_(keys))
    people = read_all(conn, Patient, PATIENTS.where(patients.c.id.in_(conn.scalars(standing).all())))
    chosen = [each for each in people if not (filters.patient and filters.record) or each.id == filters.record]
    return sorted(chosen, key=lambda person: person.id)


def events_of_instances(conn: Connection, instance_ids: Sequence[int]) -> list[Event]:
    events = read_all(conn, _worded, _EVENTS.where(audit.c.instance_id.in_(instance_ids)))
    return sorted(events, key=lambda event: event.id)


def known_actions(conn: Connection) -> list[str]:
    return distinct_values(conn, audit.c.action)


def _events_of(conn: Connection, patient_key: int) -> Iterator[Select[Any, int]]:
    """Queries for the numbers of one patient's events, each served by an index."""
    lineage, whose = lineage_of(conn, patient_key), literal(patient_key, Id).label("whose")
    own, links = audit.alias(), audit_patients.c
    direct = select(own.c.id.label("event_id"), whose)
    yield direct.where(own.c.patient_key.in_(lineage.keys))
    yield direct.where(own.c.instance_id.in_(lineage.instance_ids))
    yield select(links.event_id, whose).where(links.patient_key.in_(lineage.keys))
    for stay in lineage.stays:
        # A reading of one image says whose it was. Any other may have held what has since proved to be this patient's.
        then = own.c.at.between(stay.since, stay.until) & own.c.action.in_(_READINGS) & own.c.instance_id.is_(None)
        yield direct.where(own.c.patient_key == stay.patient_key, unindexed(then))
        linked = direct.join_from(audit_patients, own, own.c.id == links.event_id)
        yield linked.where(links.patient_key == stay.patient_key, unindexed(then))


def _among(conn: Connection, event_ids: Select[Any]) -> Condition:
    if conn.dialect.name == "sqlite":
        return audit.c.id.in_(event_ids)
    # Given IN, PostgreSQL may walk the whole log by time and test each event.
    return audit.c.id == any_(func.array(event_ids.scalar_subquery()))


def _named(event: Event, people: Sequence[Patient]) -> list[Event]:
    """An event that is about no single patient, such as a list, is given once for each of these whom it held."""
    if event.patient_id is not None:
        return [event]
    return [
        event.model_copy(update={"patient_id": person.patient_id, "issuer": person.issuer, "patient_key": person.id})
        for person in people
    ]


def _conditions(conn: Connection, filters: EventFilters) -> tuple[list[Narrowing], list[Condition]]:
    period = audit.c.at.between(*span_of_days(filters.since, filters.until))
    return list(_narrowings(conn, filters)), [period] if filters.since or filters.until else []


def _narrowings(conn: Connection, filters: EventFilters) -> Iterator[Narrowing]:
    if filters.accession or filters.study:
        identity = [narrowing.condition for narrowing in identity_narrowings(conn, filters)]
        yield Narrowing(audit.c.instance_id.in_(conn.scalars(select(results.c.instance_id).where(*identity)).all()))
    if filters.user:
        # Users' names match in any case, AE titles as they came.
        known = select(audit.c.id).where(audit.c.actor == filters.user).exists()
        actor = filters.user if conn.scalar(select(known)) else name_as_stored(conn, filters.user)
        yield Narrowing(audit.c.actor == actor, keeps_order=True)
    if filters.action:
        yield Narrowing(audit.c.action == filters.action, keeps_order=True)
    if kinds := [narrowing.condition for narrowing in kind_narrowings(conn, filters)]:
        such = select(results.c.instance_id).where(*kinds)
        # PostgreSQL may start from either table. Given IN, it would list all such results for each event of a patient.
        tests = map(unindexed, kinds) if conn.dialect.name == "sqlite" else kinds
        is_such = select(results.c.id).where(results.c.instance_id == audit.c.instance_id, *tests).exists()
        yield Narrowing(is_such, through=(audit.c.instance_id, such))
