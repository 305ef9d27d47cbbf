"""What has left the service with a patient in it, as the audit log tells."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from vcdr_dicom.store.database import Connection
from vcdr_dicom.store.queries.events import Event, find_events
from vcdr_dicom.store.queries.filters import EventFilters
from vcdr_dicom.store.queries.paging import BATCH_ROWS


@dataclass(frozen=True)
class Exports:
    """Those that were alike, as a nightly one's are."""

    sentence: str
    count: int
    first: datetime
    last: datetime


def exports_holding(conn: Connection, patient_key: int) -> list[Exports]:
    times: dict[str, list[datetime]] = {}
    for event in _events(conn, EventFilters.model_validate({"record": patient_key, "action": "exported"})):
        times.setdefault(event.sentence, []).append(event.at)
    return [Exports(sentence, len(own), min(own), max(own)) for sentence, own in times.items()]


def _events(conn: Connection, filters: EventFilters) -> Iterator[Event]:
    page = find_events(conn, filters, None, BATCH_ROWS)
    yield from page.items
    while page.next:
        page = find_events(conn, filters, page.next, BATCH_ROWS)
        yield from page.items
