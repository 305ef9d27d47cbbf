"""Objects that should no longer be in the PACS."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from vcdr_dicom.service.outbox.messages.offers import retire_messages
from vcdr_dicom.settings import Settings
from vcdr_dicom.store.database import Connection
from vcdr_dicom.store.jobs import JobKind, enqueue
from vcdr_dicom.store.records.objects import (
    ARRIVED,
    UNSENT,
    Delivery,
    DeliveryState,
    Staleness,
    StoredObject,
    cancel_deliveries,
    deliveries_of_objects,
    mark_stale,
)


def retire(conn: Connection, settings: Settings, items: Sequence[StoredObject], cause: Staleness) -> list[str]:
    """Stop those that have not left. Returns the lines that tell an administrator which others to remove."""
    object_ids = [item.id for item in items if item.stale in (None, Staleness.REPLACED)]
    # A withdrawn one is listed already, but an erasure has to know that it shows someone else.
    mark_stale(conn, [item.id for item in items] if cause is Staleness.WRONG_PATIENT else object_ids, cause)
    retire_messages(conn, [item.sop_instance_uid for item in items if item.result_id is None], cause)
    made = deliveries_of_objects(conn, object_ids)
    untried = cancel_deliveries(conn, [row.id for row in made if row.state in UNSENT])
    left = [row for row in made if row.state in (*ARRIVED, DeliveryState.PENDING) and row.id not in untried]
    # Whatever these settings say: a command may have been run without those of the service.
    for study_uid in dict.fromkeys(row.study_uid for row in left):
        queue_rejection(conn, study_uid)
    return removal_lines(left, taking_notes(settings))


def removal_lines(sent: Sequence[Delivery], asked: Collection[str] = ()) -> list[str]:
    """`asked` are the destinations that get a rejection note for them."""
    by_study: dict[str, list[str]] = defaultdict(list)
    for row in sent:
        by_study[row.study_uid].append(_line(row, is_asked=row.destination in asked))
    return [line for study, lines in by_study.items() for line in (f"Remove these objects of study {study}:", *lines)]


def taking_notes(settings: Settings) -> list[str]:
    return [destination.name for destination in settings.all_destinations if destination.rejection_notes]


def queue_rejection(conn: Connection, study_uid: str) -> None:
    enqueue(conn, JobKind.REJECT, study_uid)


def _line(row: Delivery, *, is_asked: bool) -> str:
    asked = " (a rejection note asks for this: check that it has gone)" if is_asked else ""
    remark = " (it may never have arrived)" if row.state == DeliveryState.PENDING else asked
    return f"- from {row.destination}: {row.kind.upper()} {row.sop_instance_uid}{remark}"
