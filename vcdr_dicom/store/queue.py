"""The job table as an operator sees it."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from sqlalchemy import Connection, Select, case, delete, func, or_, select, update

from vcdr_dicom.store import audit
from vcdr_dicom.store.jobs import IS_DUE, WORK_LANE, JobKind, JobState, after
from vcdr_dicom.store.records.objects import DeliveryState, cancel_deliveries
from vcdr_dicom.store.rows import columns_of, read_all
from vcdr_dicom.store.schema.columns import CLOCK_SKEW, now
from vcdr_dicom.store.schema.core import deliveries, instances, jobs, objects, patients, results

STALL_SECONDS = 60


@dataclass(frozen=True)
class LaneStats:
    lane: str
    waiting: int
    running: int
    failed: int
    oldest_due_seconds: float


@dataclass(frozen=True, kw_only=True)
class ListedJob:
    """A job as `vcdr jobs` shows it."""

    id: int
    kind: str
    lane: str
    state: str
    priority: int
    attempts: int
    due_at: datetime
    created_at: datetime
    last_error: str | None
    instance_id: int | None
    sop_instance_uid: str | None
    """Of the object that it reads or sends."""
    object_kind: str | None
    patient_key: int | None
    result_id: int | None
    visit_id: int | None
    patient_id: str | None
    issuer: str | None
    patient_name: str | None
    birth_date: date | None


def _jobs() -> Select[Any]:
    read = results.alias()
    newest = select(func.max(read.c.id)).where(read.c.instance_id == jobs.c.instance_id).correlate(jobs)
    result_id = func.coalesce(objects.c.result_id, newest.scalar_subquery())
    patient_key = func.coalesce(jobs.c.patient_key, objects.c.patient_key, results.c.patient_key)
    return select(
        *(column for column in columns_of(ListedJob, jobs) if column.name not in ("patient_key", "visit_id")),
        patient_key.label("patient_key"),
        results.c.id.label("result_id"),
        func.coalesce(jobs.c.visit_id, objects.c.visit_id).label("visit_id"),
        func.coalesce(instances.c.sop_instance_uid, objects.c.sop_instance_uid).label("sop_instance_uid"),
        objects.c.kind.label("object_kind"),
        *patients.c["patient_id", "issuer", "birth_date"],
        patients.c.name.label("patient_name"),
    ).select_from(
        jobs.outerjoin(instances)
        .outerjoin(deliveries, jobs.c.delivery_id == deliveries.c.id)
        .outerjoin(objects)
        .outerjoin(results, results.c.id == result_id)
        .outerjoin(patients, patients.c.id == patient_key)
    )


JOBS = _jobs()


def list_jobs(conn: Connection, state: str | None = None, limit: int | None = 200) -> list[ListedJob]:
    """Unfinished jobs, failed ones first."""
    query = JOBS.where(jobs.c.state == state) if state else JOBS
    return read_all(conn, ListedJob, query.order_by(jobs.c.state, jobs.c.id).limit(limit))


def retry(conn: Connection, job_ids: Collection[int] | None, actor: str) -> int:
    """Make the given jobs due now with a fresh count of attempts.

    With None, all that have met an error or are not yet due, except reports in a quiet time that a right clock began.
    """
    is_quiet = (jobs.c.kind == JobKind.REPORT) & (jobs.c.created_at <= now() + CLOCK_SKEW)
    not_yet = (jobs.c.due_at > now()) & ~is_quiet
    chosen = jobs.c.last_error.is_not(None) | not_yet if job_ids is None else jobs.c.id.in_(job_ids)
    again = update(jobs).where(chosen, jobs.c.state != JobState.RUNNING)
    rows = conn.execute(again.values(state=JobState.WAITING, attempts=0, due_at=now()).returning(jobs)).all()
    for job in rows:
        if job.delivery_id:
            conn.execute(
                update(deliveries).where(deliveries.c.id == job.delivery_id).values(state=DeliveryState.PENDING)
            )
        audit.record(conn, "job_retried", actor, instance_id=job.instance_id, job=job.id, kind=job.kind)
    return len(rows)


def cancel(conn: Connection, actor: str, *, job_ids: Collection[int] = (), lane: str | None = None) -> int:
    """Give up on jobs. Waiting work cannot be cancelled, since every object must end in an outcome."""
    chosen = or_(jobs.c.id.in_(job_ids), jobs.c.lane == lane)
    allowed = or_(jobs.c.state == JobState.FAILED, (jobs.c.state == JobState.WAITING) & jobs.c.delivery_id.is_not(None))
    rows = conn.execute(delete(jobs).where(chosen, allowed).returning(jobs)).all()
    for job in rows:
        cancel_deliveries(conn, [job.delivery_id])
        audit.record(conn, "job_cancelled", actor, instance_id=job.instance_id, job=job.id, kind=job.kind)
    return len(rows)


def queue_stats(conn: Connection) -> list[LaneStats]:
    moment = now()
    waits, runs, fails = (func.count(case((jobs.c.state == state, 1))) for state in JobState)
    # A job that keeps being put off is as old as its first try.
    since = case((jobs.c.last_error.is_(None), jobs.c.due_at), else_=jobs.c.created_at)
    oldest = func.min(case((jobs.c.state == JobState.WAITING, since)))
    rows = conn.execute(select(jobs.c.lane, waits, runs, fails, oldest).group_by(jobs.c.lane).order_by(jobs.c.lane))
    return [
        LaneStats(lane, waiting, running, failed, max(0.0, (moment - (first or moment)).total_seconds()))
        for lane, waiting, running, failed, first in rows
    ]


def is_stalled(conn: Connection) -> bool:
    """Whether work has been due for a minute while no worker ran or finished any."""
    limit = after(-STALL_SECONDS)
    overdue = select(jobs.c.id).where(IS_DUE, jobs.c.due_at < limit)
    running = select(jobs.c.id).where(
        jobs.c.state == JobState.RUNNING, jobs.c.lane == WORK_LANE, jobs.c.lease_until > now()
    )
    if not conn.scalar(select(overdue.exists()), {"in_lane": WORK_LANE}) or conn.scalar(select(running.exists())):
        return False
    newest = (select(table.c.created_at).order_by(table.c.id.desc()).limit(1) for table in (results, objects))
    return not any(limit <= moment <= now() + CLOCK_SKEW for query in newest for moment in conn.scalars(query))
