"""Everything on record about one image, from its arrival to the delivery of its results."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, and_, or_, select

from vcdr_dicom.store.event_queries import Event, events_of_instances
from vcdr_dicom.store.result_queries import RESULTS
from vcdr_dicom.store.reviews import Review, reviews_of
from vcdr_dicom.store.tables import deliveries, instances, jobs, objects, results

_ARRIVAL = instances.c["id", "received_at", "sender_ae", "sender_address", "size_bytes", "sha256", "resend_of"]


@dataclass(frozen=True)
class Trace:
    arrivals: Sequence[Row[Any]]
    jobs: Sequence[Row[Any]]
    results: Sequence[Row[Any]]
    reviews: list[Review]
    deliveries: Sequence[Row[Any]]
    events: list[Event]


def trace(conn: Connection, sop_instance_uid: str) -> Trace | None:
    # The UID in a file may differ from the one that its sender named.
    named = select(instances.c.id).where(instances.c.sop_instance_uid == sop_instance_uid)
    read = select(results.c.instance_id).where(results.c.sop_instance_uid == sop_instance_uid)
    instance_ids = list(conn.scalars(named.union(read)))
    sent = select(*_ARRIVAL).where(instances.c.id.in_(instance_ids)).order_by(instances.c.id)
    if not (arrivals := conn.execute(sent).all()):
        return None
    outcomes = conn.execute(RESULTS.where(results.c.instance_id.in_(instance_ids)).order_by(results.c.id)).all()
    waiting = select(*jobs.c["id", "kind", "state", "attempts", "last_error"])
    return Trace(
        arrivals=arrivals,
        jobs=conn.execute(waiting.where(jobs.c.instance_id.in_(instance_ids))).all(),
        results=outcomes,
        reviews=reviews_of(conn, [result.id for result in outcomes]),
        deliveries=deliveries_of(conn, outcomes),
        events=events_of_instances(conn, instance_ids),
    )


def deliveries_of(conn: Connection, outcomes: Sequence[Row[Any]]) -> Sequence[Row[Any]]:
    """The results' own objects and their studies' reports, one row for each destination (or one with none)."""
    own = objects.c.result_id.in_([result.id for result in outcomes])
    reports = (
        and_(objects.c.study_uid == study_uid, objects.c.patient_key == patient_key, objects.c.result_id.is_(None))
        for study_uid, patient_key in {(result.study_uid, result.patient_key) for result in outcomes}
    )
    made = objects.c["kind", "sop_instance_uid", "result_id", "created_at"]
    answered = deliveries.c["destination", "state", "status_code", "detail", "updated_at"]
    query = select(*made, *answered).select_from(objects.outerjoin(deliveries)).where(or_(own, *reports))
    return conn.execute(query.order_by(objects.c.id, deliveries.c.id)).all()
