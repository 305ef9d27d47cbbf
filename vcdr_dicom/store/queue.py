"""The job table as an operator sees it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, case, delete, func, or_, select, update

from vcdr_dicom.store import audit
from vcdr_dicom.store.jobs import WORK_LANE, State, after, is_due
from vcdr_dicom.store.tables import deliveries, instances, jobs, now, objects, results

STALL_SECONDS = 60


@dataclass(frozen=True)
class LaneStats:
    lane: str
    waiting: int
    running: int
    failed: int
    oldest_due_seconds: float


def list_jobs(conn: Connection, state: str | None = None, limit: int | None = 200) -> Sequence[Row[*tuple[Any, ...]]]:
    """Unfinished jobs, failed ones first, each with the UID of the object that it reads or sends."""
    uid = func.coalesce(instances.c.sop_instance_uid, objects.c.sop_instance_uid).label("sop_instance_uid")
    shown = jobs.c["id", "kind", "lane", "state", "priority", "attempts", "due_at", "created_at", "last_error"]
    joined = jobs.outerjoin(instances).outerjoin(deliveries, jobs.c.delivery_id == deliveries.c.id).outerjoin(objects)
    query = select(*shown, jobs.c.instance_id, uid, objects.c.kind.label("object_kind")).select_from(joined)
    if state:
        query = query.where(jobs.c.state == state)
    return conn.execute(query.order_by(jobs.c.state, jobs.c.id).limit(limit)).all()


def retry(conn: Connection, job_ids: Collection[int] | None, actor: str) -> int:
    """Make the given jobs due now with a fresh count of attempts, or with None all that have met an error."""
    chosen = jobs.c.last_error.is_not(None) if job_ids is None else jobs.c.id.in_(job_ids)
    again = update(jobs).where(chosen, jobs.c.state != State.RUNNING)
    rows = conn.execute(again.values(state=State.WAITING, attempts=0, due_at=now()).returning(jobs)).all()
    for job in rows:
        if job.delivery_id:
            conn.execute(update(deliveries).where(deliveries.c.id == job.delivery_id).values(state="pending"))
        audit.record(conn, "job_retried", actor, instance_id=job.instance_id, job=job.id, kind=job.kind)
    return len(rows)


def cancel(conn: Connection, actor: str, *, job_ids: Collection[int] = (), lane: str | None = None) -> int:
    """Give up on jobs. Waiting work cannot be cancelled, since every object must end in an outcome."""
    chosen = or_(jobs.c.id.in_(job_ids), jobs.c.lane == lane)
    allowed = or_(jobs.c.state == State.FAILED, (jobs.c.state == State.WAITING) & jobs.c.delivery_id.is_not(None))
    rows = conn.execute(delete(jobs).where(chosen, allowed).returning(jobs)).all()
    for job in rows:
        pending = update(deliveries).where(deliveries.c.id == job.delivery_id, deliveries.c.state == "pending")
        conn.execute(pending.values(state="cancelled"))
        audit.record(conn, "job_cancelled", actor, instance_id=job.instance_id, job=job.id, kind=job.kind)
    return len(rows)


def queue_stats(conn: Connection) -> list[LaneStats]:
    moment = now()
    waits, runs, fails = (func.count(case((jobs.c.state == state, 1))) for state in State)
    # A job that keeps being put off is as old as its first try.
    since = case((jobs.c.last_error.is_(None), jobs.c.due_at), else_=jobs.c.created_at)
    oldest = func.min(case((jobs.c.state == State.WAITING, since)))
    rows = conn.execute(select(jobs.c.lane, waits, runs, fails, oldest).group_by(jobs.c.lane).order_by(jobs.c.lane))
    return [
        LaneStats(lane, waiting, running, failed, max(0.0, (moment - (first or moment)).total_seconds()))
        for lane, waiting, running, failed, first in rows
    ]


def is_stalled(conn: Connection) -> bool:
    """Whether work has been due for a minute while no worker ran or finished any."""
    limit = after(-STALL_SECONDS)
    overdue = select(jobs.c.id).where(is_due(WORK_LANE), jobs.c.due_at < limit)
    running = select(jobs.c.id).where(
        jobs.c.state == State.RUNNING, jobs.c.lane == WORK_LANE, jobs.c.lease_until > now()
    )
    if not conn.scalar(select(overdue.exists())) or conn.scalar(select(running.exists())):
        return False
    newest = (select(table.c.created_at).order_by(table.c.id.desc()).limit(1) for table in (results, objects))
    return all(moment < limit for query in newest for moment in conn.scalars(query))
