"""The objects that the product made, and their deliveries."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import ColumnElement, Connection, and_, bindparam, delete, insert, or_, select, update

from vcdr_dicom.store.database import upsert
from vcdr_dicom.store.jobs import JobKind, add_job
from vcdr_dicom.store.queries.paging import unindexed
from vcdr_dicom.store.rows import columns_of, read_all, read_first
from vcdr_dicom.store.schema.core import deliveries, jobs, objects, results


class DeliveryState(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    WARNING = "warning"
    """Stored, with a warning status."""
    REFUSED = "refused"
    CANCELLED = "cancelled"
    RECALLED = "recalled"
    """It arrived, and a rejection note has since been made for it."""


class Staleness(StrEnum):
    """Why an object should no longer be in the PACS."""

    WRONG_PATIENT = "wrong patient"
    """It bears the wrong name, or shows someone else's eye."""
    WITHDRAWN = "withdrawn"
    REPLACED = "replaced"


REJECTION_NOTE = "ko"
"""The kind of an object that takes others back."""
MESSAGE_KINDS = ("hl7", "fhir")
"""Those of the objects that are not DICOM, and go to a record system."""
UNSENT = (DeliveryState.PENDING, DeliveryState.REFUSED)
ARRIVED = (DeliveryState.DELIVERED, DeliveryState.WARNING)


@dataclass(frozen=True, kw_only=True)
class SpooledObject:
    """An object whose file is written."""

    kind: str
    study_uid: str
    series_uid: str
    sop_class_uid: str
    sop_instance_uid: str
    path: str | None


@dataclass(frozen=True, kw_only=True)
class StoredObject(SpooledObject):
    id: int
    result_id: int | None
    patient_key: int | None
    visit_id: int | None
    stale: str | None
    edition: int | None
    instance_id: int | None
    """The source of its result."""
    created_at: datetime


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """An object and one destination's answer. The last five are None for an object that had no destination."""

    id: int | None
    kind: str
    study_uid: str
    sop_instance_uid: str
    result_id: int | None
    created_at: datetime
    destination: str | None
    state: str | None
    status_code: int | None
    detail: str | None
    updated_at: datetime | None


_OBJECTS = select(*columns_of(StoredObject, objects), results.c.instance_id).outerjoin_from(
    objects, results, objects.c.result_id == results.c.id
)
# Built once, since each photograph runs them several times.
_WITH_UID = select(objects.c.id).where(objects.c.sop_instance_uid == bindparam("uid"))
_INSERT = insert(objects).returning(objects.c.id)
_TO_DELIVER = _OBJECTS.join(deliveries, deliveries.c.object_id == objects.c.id).where(
    deliveries.c.id == bindparam("delivery_id")
)
_ANSWER = update(deliveries).where(deliveries.c.id == bindparam("delivery_id"))


def add_object(
    conn: Connection, item: SpooledObject, *, patient_key: int | None, result_id: int | None, visit_id: int | None
) -> int | None:
    """None for a UID that is known."""
    if conn.scalar(_WITH_UID, {"uid": item.sop_instance_uid}):
        return None
    row = asdict(item) | {"patient_key": patient_key, "result_id": result_id, "visit_id": visit_id}
    object_id: int = conn.execute(_INSERT, row).scalar_one()
    return object_id


def queue_delivery(conn: Connection, object_id: int, destination: str, priority: int) -> None:
    """Once for each object and destination."""
    delivery = {"object_id": object_id, "destination": destination, "state": DeliveryState.PENDING}
    if key := conn.scalar(upsert(conn, deliveries).on_conflict_do_nothing().returning(deliveries.c.id), delivery):
        add_job(conn, JobKind.DELIVER, str(key), lane=lane_of(destination), delivery_id=key, priority=priority)


def lane_of(destination: str) -> str:
    return f"to {destination}"


def object_to_deliver(conn: Connection, delivery_id: int | None) -> StoredObject | None:
    return read_first(conn, StoredObject, _TO_DELIVER, delivery_id=delivery_id)


def record_answer(
    conn: Connection, delivery_id: int | None, state: DeliveryState, status: int | None, detail: str
) -> None:
    answer = _ANSWER.where(deliveries.c.state != DeliveryState.CANCELLED) if state is DeliveryState.PENDING else _ANSWER
    conn.execute(answer, {"delivery_id": delivery_id, "state": state, "status_code": status, "detail": detail})


def cancel_deliveries(conn: Connection, delivery_ids: Collection[int | None]) -> set[int]:
    """End their jobs, and return the deliveries that were never tried."""
    ended = delete(jobs).where(jobs.c.delivery_id.in_(delivery_ids)).returning(jobs.c.delivery_id, jobs.c.attempts)
    untried = {row.delivery_id for row in conn.execute(ended) if row.attempts == 0}
    pending = update(deliveries).where(deliveries.c.id.in_(delivery_ids), deliveries.c.state == DeliveryState.PENDING)
    conn.execute(pending.values(state=DeliveryState.CANCELLED))
    return untried


def cancel_unsent(conn: Connection, object_ids: Collection[int], destinations: Collection[str] | None = None) -> None:
    """For objects that others replace. Retrying a refusal must not send them either."""
    unsent = select(deliveries.c.id).where(deliveries.c.object_id.in_(object_ids), deliveries.c.state.in_(UNSENT))
    if destinations is not None:
        unsent = unsent.where(deliveries.c.destination.in_(destinations))
    if object_ids and (delivery_ids := conn.scalars(unsent).all()):
        cancel_deliveries(conn, delivery_ids)


def mark_stale(conn: Connection, object_ids: Collection[int], cause: Staleness) -> None:
    conn.execute(update(objects).where(objects.c.id.in_(object_ids)).values(stale=cause))


def deliveries_of_objects(conn: Connection, object_ids: Collection[int]) -> list[Delivery]:
    return _deliveries(conn, objects.c.id.in_(object_ids))


def objects_of_results(conn: Connection, result_ids: Collection[int]) -> list[StoredObject]:
    return objects_where(conn, objects.c.result_id.in_(result_ids)) if result_ids else []


def reports_in_study(conn: Connection, study_uid: str, patient_key: int | None) -> list[StoredObject]:
    """The objects of every report, oldest first."""
    theirs = objects.c.patient_key.is_not_distinct_from(patient_key) & objects.c.result_id.is_(None)
    is_report = objects.c.kind.not_in((REJECTION_NOTE, *MESSAGE_KINDS))
    return objects_where(conn, objects.c.study_uid == study_uid, unindexed(theirs & is_report))


def objects_in_study(conn: Connection, study_uid: str) -> list[StoredObject]:
    return objects_where(conn, objects.c.study_uid == study_uid, unindexed(objects.c.kind.not_in(MESSAGE_KINDS)))


def stale_at(conn: Connection, destination: str, study_uid: str) -> list[StoredObject]:
    """The study's stale objects that the destination has taken, and that no rejection note names yet."""
    there = select(deliveries.c.id).where(deliveries.c.object_id == objects.c.id, _arrived_at(destination))
    return objects_where(conn, objects.c.study_uid == study_uid, objects.c.stale.is_not(None), there.exists())


def mark_recalled(conn: Connection, destination: str, object_ids: Collection[int]) -> None:
    theirs = update(deliveries).where(deliveries.c.object_id.in_(object_ids), _arrived_at(destination))
    conn.execute(theirs.values(state=DeliveryState.RECALLED))


def _arrived_at(destination: str) -> ColumnElement[bool]:
    return (deliveries.c.destination == destination) & deliveries.c.state.in_(ARRIVED)


def deliveries_of(
    conn: Connection, result_ids: Collection[int], studies: Collection[tuple[str | None, int | None]]
) -> list[Delivery]:
    """Those of the results' own objects, and of the reports of the studies, each given with its patient's key."""
    reports = (
        and_(objects.c.study_uid == study_uid, objects.c.patient_key == patient_key, objects.c.result_id.is_(None))
        for study_uid, patient_key in studies
    )
    return _deliveries(conn, or_(objects.c.result_id.in_(result_ids), *reports))


def _deliveries(conn: Connection, condition: ColumnElement[bool]) -> list[Delivery]:
    made = objects.c["kind", "study_uid", "sop_instance_uid", "result_id", "created_at"]
    query = select(*made, *columns_of(Delivery, deliveries)).select_from(objects.outerjoin(deliveries))
    return read_all(conn, Delivery, query.where(condition).order_by(objects.c.id, deliveries.c.id))


def objects_where(conn: Connection, *conditions: ColumnElement[bool]) -> list[StoredObject]:
    return sorted(read_all(conn, StoredObject, _OBJECTS.where(*conditions)), key=lambda item: item.id)
