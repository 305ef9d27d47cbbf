"""A job's life: queued, claimed under a lease, then finished, put off or failed."""

import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import IntEnum, StrEnum
from functools import lru_cache
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Engine,
    Executable,
    Text,
    and_,
    bindparam,
    case,
    cast,
    delete,
    func,
    insert,
    literal,
    select,
    update,
)

from vcdr_dicom.errors import VcdrError
from vcdr_dicom.store.database import upsert
from vcdr_dicom.store.rows import columns_of
from vcdr_dicom.store.schema.columns import now
from vcdr_dicom.store.schema.core import instances, jobs, patients

WORK_LANE = "work"


class JobKind(StrEnum):
    ANALYSE = "analyse"
    DECIDE = "decide"
    DECIDE_ALL = "decide all"
    REISSUE = "reissue"
    REJECT = "rejection note"
    REPORT = "report"
    MESSAGE = "message"
    REREAD = "read again"
    DELIVER = "deliver"


class JobState(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    FAILED = "failed"


class Priority(IntEnum):
    LIVE = 0
    BACKFILL = 10


class LeaseLost(VcdrError):
    """The job was taken back, queued anew or erased, so this attempt must leave no trace."""


class NotYet(VcdrError):
    """The job should start again after a pause. The attempt does not count."""

    def __init__(self, seconds: float, reason: str | None = None) -> None:
        self.seconds = seconds
        self.reason = reason
        """For `vcdr jobs`, where the wait may be long."""


@dataclass(frozen=True)
class Job:
    id: int
    kind: str
    subject: str
    payload: dict[str, Any]
    instance_id: int | None
    delivery_id: int | None
    patient_key: int | None
    visit_id: int | None
    priority: int
    attempts: int
    """Counted before each start, so that a file which kills its worker cannot do so for ever."""
    due_at: datetime
    lease_owner: str
    last_error: str | None


_JOB_COLUMNS = columns_of(Job, jobs)
_INSERT = insert(jobs)
_NO_LEASE = {"lease_owner": None, "lease_until": None}

# What every job runs is built once: building a statement takes several times as long as running it.
IS_DUE = and_(
    jobs.c.state == JobState.WAITING,
    jobs.c.lane == bindparam("in_lane"),
    # Naming the priorities lets the index skip the jobs that are not due, however many they are.
    jobs.c.priority.in_([literal(int(each)) for each in Priority]),
    jobs.c.due_at <= bindparam("now", callable_=now),
)
"""Takes the parameter `in_lane`."""
_ANY_DUE = select(jobs.c.id).where(IS_DUE).limit(1)
_MOST_URGENT = _ANY_DUE.order_by(jobs.c.priority, jobs.c.due_at).with_for_update(skip_locked=True)
_TAKE = (
    update(jobs)
    .where(jobs.c.id == bindparam("job_id"))
    .values(state=JobState.RUNNING, attempts=jobs.c.attempts + 1)
    .returning(*_JOB_COLUMNS)
)
_STILL_HELD = and_(jobs.c.id == bindparam("job_id"), jobs.c.lease_owner == bindparam("holder"))
_CHANGE, _DROP = update(jobs).where(_STILL_HELD), delete(jobs).where(_STILL_HELD)


def after(seconds: float) -> datetime:
    return now() + timedelta(seconds=seconds)


def backoff_seconds(attempts: int, limit: float) -> float:
    """About 1, 2, 4... seconds. The jitter parts jobs that one crash took down together."""
    return min(2.0 ** min(attempts - 1, 30), limit) * random.uniform(0.5, 1)


def waiting_row(
    kind: str,
    subject: str,
    *,
    payload: Mapping[str, Any] | None = None,
    delay_seconds: float = 0,
    priority: int = Priority.LIVE,
    lane: str = WORK_LANE,
    instance_id: int | None = None,
    delivery_id: int | None = None,
    patient_key: int | None = None,
    visit_id: int | None = None,
) -> dict[str, Any]:
    what = {"kind": kind, "subject": subject, "payload": dict(payload or {}), "lane": lane, "priority": int(priority)}
    fresh = {"state": JobState.WAITING, "attempts": 0, "due_at": after(delay_seconds), "last_error": None, **_NO_LEASE}
    about = {"instance_id": instance_id, "delivery_id": delivery_id, "patient_key": patient_key, "visit_id": visit_id}
    return what | fresh | about


def enqueue(conn: Connection, kind: str, subject: str, **options: Any) -> None:
    """Queue a job, with the options of `waiting_row`.

    One of the same kind and subject starts afresh, and no less urgent. If it is running, that attempt loses its lease.
    """
    row = waiting_row(kind, subject, **options)
    conn.execute(_enqueuing(conn.engine, tuple(row)), row)


@lru_cache(maxsize=1)
def _enqueuing(engine: Engine, columns: tuple[str, ...]) -> Executable:
    return _afresh(upsert(engine, jobs), columns)


def enqueue_for_patients(conn: Connection, kind: str, prefix: str, keys: Sequence[int], **options: Any) -> None:
    """As `enqueue` for each patient, whose key follows `prefix` in the subject. An earlier job keeps its payload."""
    row = _literal_row(kind, prefix, **options)
    each = row | {"subject": row["subject"] + cast(patients.c.id, Text), "patient_key": patients.c.id}
    new = upsert(conn, jobs).from_select(list(each), select(*each.values()).where(patients.c.id.in_(keys)))
    conn.execute(_afresh(new, row.keys() - {"payload"}))


def enqueue_for_instances(conn: Connection, kind: str, ids: Sequence[int], **options: Any) -> None:
    """As `enqueue` for each instance, whose number is the subject."""
    row = _literal_row(kind, "", **options)
    each = row | {"subject": cast(instances.c.id, Text), "instance_id": instances.c.id}
    new = upsert(conn, jobs).from_select(list(each), select(*each.values()).where(instances.c.id.in_(ids)))
    conn.execute(_afresh(new, row))


def _literal_row(kind: str, subject: str, **options: Any) -> dict[str, ColumnElement[Any]]:
    return {name: literal(value, jobs.c[name].type) for name, value in waiting_row(kind, subject, **options).items()}


def _afresh(new: Any, columns: Collection[str]) -> Executable:
    again = {name: new.excluded[name] for name in columns}
    again["priority"] = case((jobs.c.priority < new.excluded.priority, jobs.c.priority), else_=new.excluded.priority)
    statement: Executable = new.on_conflict_do_update(index_elements=["kind", "subject"], set_=again)
    return statement


def hurry(conn: Connection, kind: JobKind, subject: str, priority: int) -> None:
    slower = jobs.c.kind == kind, jobs.c.subject == subject, jobs.c.priority > priority
    conn.execute(update(jobs).where(*slower).values(priority=priority))


def add_job(conn: Connection, kind: str, subject: str, **options: Any) -> None:
    """As `enqueue`, but quicker, for a subject that is new."""
    conn.execute(_INSERT, waiting_row(kind, subject, **options))


def any_due(conn: Connection, lane: str) -> bool:
    return conn.scalar(_ANY_DUE, {"in_lane": lane}) is not None


def is_queued(conn: Connection, kind: JobKind, subject: str) -> bool:
    """Waiting or running."""
    state = conn.scalar(select(jobs.c.state).where(jobs.c.kind == kind, jobs.c.subject == subject))
    return state not in (None, JobState.FAILED)


def unqueue(conn: Connection, kind: JobKind, subject: str) -> None:
    conn.execute(delete(jobs).where(jobs.c.kind == kind, jobs.c.subject == subject))


def jobs_of_kind(conn: Connection, kind: JobKind) -> list[Job]:
    return [Job(*row) for row in conn.execute(select(*_JOB_COLUMNS).where(jobs.c.kind == kind))]


def give_to_visit(conn: Connection, job: Job, visit_id: int) -> None:
    conn.execute(update(jobs).where(jobs.c.id == job.id).values(subject=str(visit_id), visit_id=visit_id))


def count_due(conn: Connection, lane: str) -> int:
    return conn.execute(select(func.count()).select_from(jobs).where(IS_DUE), {"in_lane": lane}).scalar_one()


def first_analysis_running(conn: Connection, due_before: datetime) -> bool:
    running = jobs.c.state == JobState.RUNNING, jobs.c.kind == JobKind.ANALYSE, jobs.c.attempts == 1
    return bool(conn.scalar(select(select(jobs.c.id).where(*running, jobs.c.due_at < due_before).exists())))


def put_behind_live_work(conn: Connection, sop_instance_uids: Collection[str]) -> None:
    theirs = jobs.c.instance_id.in_(select(instances.c.id).where(instances.c.sop_instance_uid.in_(sop_instance_uids)))
    conn.execute(update(jobs).where(theirs).values(priority=int(Priority.BACKFILL)))


def claim(conn: Connection, lane: str, owner: str, lease_seconds: float) -> Job | None:
    """Take the most urgent due job. `owner` must be new for every claim: it is the proof of the lease."""
    job_id = conn.scalar(_MOST_URGENT, {"in_lane": lane})
    if job_id is None:
        return None
    lease = {"job_id": job_id, "lease_owner": owner, "lease_until": after(lease_seconds)}
    return Job(*conn.execute(_TAKE, lease).one())


def renew(conn: Connection, job: Job, lease_seconds: float) -> bool:
    """False if the lease was lost."""
    return _if_held(conn, _CHANGE, job, lease_until=after(lease_seconds))


def drop(conn: Connection, job: Job) -> bool:
    """End the job; False if the lease was lost."""
    return _if_held(conn, _DROP, job)


def put_off(conn: Connection, job: Job, seconds: float, error: str | None, *, counts: bool = True) -> bool:
    """Try again later; False if the lease was lost. A failure that was no fault of the job should not count."""
    attempts = job.attempts if counts else job.attempts - 1
    return _release(conn, job, state=JobState.WAITING, due_at=after(seconds), last_error=error, attempts=attempts)


def fail(conn: Connection, job: Job, error: str) -> bool:
    """Set the job aside until someone retries it; False if the lease was lost."""
    return _release(conn, job, state=JobState.FAILED, last_error=error)


def abandoned(conn: Connection, owner_prefix: str | None = None) -> list[Job]:
    """Running jobs whose lease has run out, or else those of an owner known to be dead."""
    lost = jobs.c.lease_until < now() if owner_prefix is None else jobs.c.lease_owner.startswith(owner_prefix)
    return [Job(*row) for row in conn.execute(select(*_JOB_COLUMNS).where(jobs.c.state == JobState.RUNNING, lost))]


def pause_lane(conn: Connection, lane: str, seconds: float, error: str) -> None:
    """Put off all that would be due in a lane meanwhile, for a reason that they share."""
    until = after(seconds)
    sooner = jobs.c.state == JobState.WAITING, jobs.c.lane == lane, jobs.c.due_at < until
    conn.execute(update(jobs).where(*sooner).values(due_at=until, last_error=error))


def resume_lane(conn: Connection, lane: str) -> None:
    paused = and_(jobs.c.state == JobState.WAITING, jobs.c.lane == lane, jobs.c.due_at > now())
    conn.execute(update(jobs).where(paused).values(due_at=now()))


def explain_other_lanes(conn: Connection, served: list[str], reason: str) -> None:
    """Say why jobs wait that nobody will take."""
    conn.execute(
        update(jobs).where(jobs.c.state == JobState.WAITING, jobs.c.lane.not_in(served)).values(last_error=reason)
    )


def _release(conn: Connection, job: Job, **values: object) -> bool:
    return _if_held(conn, _CHANGE, job, **values, **_NO_LEASE)


def _if_held(conn: Connection, statement: Executable, job: Job, **values: object) -> bool:
    return bool(conn.execute(statement, {"job_id": job.id, "holder": job.lease_owner, **values}).rowcount)
