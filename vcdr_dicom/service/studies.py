"""When a study's report is made."""

from sqlalchemy import Connection, select

from vcdr_dicom.settings import Settings
from vcdr_dicom.store.jobs import Job, Kind, Priority, State, enqueue
from vcdr_dicom.store.tables import jobs


def arm_report(
    conn: Connection,
    settings: Settings,
    study_uid: str,
    patient_key: int | None,
    delay_seconds: float | None = None,
    priority: int = Priority.LIVE,
) -> None:
    """Start the study's quiet time again. A report that is being drawn is dropped, as it would be out of date."""
    enqueue(
        conn,
        Kind.REPORT,
        f"{study_uid} {patient_key}",
        payload={"study_uid": study_uid, "patient_key": patient_key},
        delay_seconds=settings.study_quiet_seconds if delay_seconds is None else delay_seconds,
        priority=priority,
    )


def images_may_be_unread(conn: Connection, report: Job) -> bool:
    """Whether a file that arrived within the quiet time is still being read, so that its study is not yet known."""
    unread = select(jobs.c.id).where(
        jobs.c.state == State.RUNNING,
        jobs.c.kind == Kind.ANALYSE,
        jobs.c.attempts == 1,
        jobs.c.due_at < report.due_at,
    )
    return bool(conn.scalar(select(unread.exists())))
