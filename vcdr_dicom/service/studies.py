"""When a study's report is made."""

from datetime import datetime

from sqlalchemy import Connection, select

from vcdr_dicom.service.asymmetry import mark_asymmetry
from vcdr_dicom.settings import Settings
from vcdr_dicom.store.jobs import Job, Kind, Priority, State, after, enqueue
from vcdr_dicom.store.patients import settle_conflict
from vcdr_dicom.store.tables import jobs, results


def arm_report(
    conn: Connection,
    settings: Settings,
    study_uid: str,
    patient_key: int | None,
    delay_seconds: float | None = None,
    priority: int = Priority.LIVE,
) -> None:
    """Start the study's quiet time again. A report that is being drawn is dropped, as it would be out of date."""
    seconds = settings.study_quiet_seconds if delay_seconds is None else delay_seconds
    enqueue(
        conn,
        Kind.REPORT,
        f"{study_uid} {patient_key}",
        payload={"study_uid": study_uid, "patient_key": patient_key, "quiet_until": after(seconds).isoformat()},
        delay_seconds=seconds,
        priority=priority,
    )


def settle_patient(conn: Connection, settings: Settings, patient_key: int, *, same_person: bool, actor: str) -> None:
    """Release a held patient, and renew the reports from which trend and RNFL were withheld."""
    keys = settle_conflict(conn, patient_key, same_person=same_person, actor=actor)
    photographs = results.c.patient_key.in_(keys), results.c.superseded_by.is_(None), results.c.crop_path.is_not(None)
    for study in conn.execute(select(*results.c["study_uid", "patient_key"]).where(*photographs).distinct()).all():
        mark_asymmetry(conn, settings, study.study_uid, study.patient_key)
        arm_report(conn, settings, study.study_uid, study.patient_key)


def images_may_be_unread(conn: Connection, report: Job) -> bool:
    """Whether a file that arrived within the quiet time is still being read, so that its study is not yet known."""
    unread = select(jobs.c.id).where(
        jobs.c.state == State.RUNNING,
        jobs.c.kind == Kind.ANALYSE,
        jobs.c.attempts == 1,
        jobs.c.due_at < datetime.fromisoformat(report.payload["quiet_until"]),
    )
    return bool(conn.scalar(select(unread.exists())))
