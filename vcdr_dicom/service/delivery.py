"""Sending stored objects. Each destination has its own thread and its own lane of jobs, so none delays another."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from sqlalchemy import Connection, Row, select, update

from vcdr_dicom.network.receipt import Receipt, Verdict
from vcdr_dicom.network.sender import open_sender
from vcdr_dicom.service import leases, loops, work
from vcdr_dicom.service.context import Context
from vcdr_dicom.service.outbox import lane_of
from vcdr_dicom.settings import Destination
from vcdr_dicom.store import audit, jobs
from vcdr_dicom.store.database import UNAVAILABLE
from vcdr_dicom.store.jobs import Job
from vcdr_dicom.store.tables import deliveries, objects, results

POLL_SECONDS = 0.1
STATES = {
    Verdict.DELIVERED: "delivered",
    Verdict.WARNING: "warning",
    Verdict.REFUSED: "refused",
    Verdict.TRY_LATER: "pending",
}


class Courier:
    def __init__(self, context: Context, destination: Destination) -> None:
        self._context = context
        self._name = destination.name
        self._lane = lane_of(destination.name)
        self._sender = open_sender(destination, context.settings.ae_title)
        self._misses = 0
        """How often in a row the destination has not answered at all."""

    def drain(self, stop: threading.Event | None = None) -> None:
        while not (stop and stop.is_set()) and (job := leases.claim(self._context, self._lane)):
            work.run(self._context, job, self._deliver)

    def close(self) -> None:
        self._sender.close()

    def _deliver(self, context: Context, job: Job) -> None:
        with context.db.read() as conn:
            joined = deliveries.join(objects).outerjoin(results, objects.c.result_id == results.c.id)
            found = select(objects, results.c.instance_id).select_from(joined)
            item = conn.execute(found.where(deliveries.c.id == job.delivery_id)).first()
        if item is None:
            raise jobs.LeaseLost("the object has been erased")
        receipt = self._sender.send(context.spool.path(item.path))
        with context.db.write() as conn:
            self._settle_job(conn, job, receipt)
            self._record(conn, job, item, receipt)

    def _settle_job(self, conn: Connection, job: Job, receipt: Receipt) -> None:
        if self._misses and not receipt.unreachable:
            jobs.resume_lane(conn, self._lane)
        self._misses = self._misses + 1 if receipt.unreachable else 0
        if receipt.verdict is Verdict.REFUSED:
            jobs.fail(conn, job, receipt.detail)
        elif receipt.verdict is Verdict.TRY_LATER:
            seconds = jobs.backoff_seconds(max(job.attempts, self._misses), self._context.settings.max_backoff_seconds)
            if receipt.unreachable:
                jobs.pause_lane(conn, self._lane, seconds, receipt.detail)
            # Last in its lane, in case this very object is what makes the destination hang up.
            jobs.put_off(conn, job, seconds, receipt.detail)
        else:
            jobs.drop(conn, job)

    def _record(self, conn: Connection, job: Job, item: Row[Any], receipt: Receipt) -> None:
        state = STATES[receipt.verdict]
        answer = update(deliveries).where(deliveries.c.id == job.delivery_id)
        if state == "pending":
            answer = answer.where(deliveries.c.state != "cancelled")
        conn.execute(answer.values(state=state, status_code=receipt.status, detail=receipt.detail))
        # An outage of days must not fill a log that can never shrink.
        if state != "pending" or receipt.detail != job.last_error:
            keys = {"instance_id": item.instance_id, "result_id": item.result_id, "patient_key": item.patient_key}
            action = {"pending": "delivery_put_off", "refused": "delivery_refused"}.get(state, "delivered")
            status = None if receipt.status is None else f"0x{receipt.status:04X}"
            what = {"destination": self._name, "object": item.id, "kind": item.kind, "state": state, "status": status}
            audit.record(conn, action, audit.SYSTEM, **keys, **what)


@contextmanager
def delivering(
    context: Context, stop: threading.Event, bells: Mapping[str, loops.Bell] | None = None
) -> Iterator[None]:
    """Keep sending to every destination. Without bells, as at a site, the senders look for work more often."""
    lanes = [jobs.WORK_LANE, *(lane_of(destination.name) for destination in context.settings.all_destinations)]
    with suppress(*UNAVAILABLE), context.db.write() as conn:
        jobs.explain_other_lanes(conn, lanes, "no destination of this name is set")
    with ExitStack() as stack:
        for destination in context.settings.all_destinations:
            courier = Courier(context, destination)
            stack.callback(courier.close)
            bell, seconds = (bells[destination.name], 5 * POLL_SECONDS) if bells else (None, POLL_SECONDS)
            stack.enter_context(loops.repeating("sender", partial(courier.drain, stop), seconds, stop, bell))
        yield
