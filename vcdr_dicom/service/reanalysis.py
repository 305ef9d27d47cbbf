"""Queueing stored photographs for the current models and settings, behind live work."""

from dataclasses import dataclass, fields
from datetime import date, datetime, time
from time import sleep

from sqlalchemy import ColumnElement, and_, case, func, select

from vcdr_dicom.errors import VcdrError
from vcdr_dicom.service.context import Context
from vcdr_dicom.store import audit
from vcdr_dicom.store.jobs import Kind, Priority, enqueue
from vcdr_dicom.store.results import OVERRULED
from vcdr_dicom.store.tables import instances, patients, results

BATCH = 200


@dataclass(frozen=True)
class Selection:
    patient_id: str | None = None
    study_uid: str | None = None
    since: date | None = None
    until: date | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        given = [
            self.patient_id and results.c.patient_key.in_(select(patients.c.id).filter_by(patient_id=self.patient_id)),
            self.study_uid and results.c.study_uid == self.study_uid,
            self.since and results.c.acquired_at >= datetime.combine(self.since, time.min),
            self.until and results.c.acquired_at <= datetime.combine(self.until, time.max),
        ]
        return [condition for condition in given if isinstance(condition, ColumnElement)]


@dataclass(frozen=True)
class Tally:
    queued: int
    up_to_date: int
    overruled: int
    """Rejected or corrected by a reviewer, whom a model does not overrule."""
    removed: int
    """No longer stored."""


def reanalyse(context: Context, selection: Selection, actor: str, *, send: bool = True, dry_run: bool = False) -> Tally:
    current = context.analyser.provenance
    photographs = results.c.superseded_by.is_(None), results.c.crop_path.is_not(None), *selection.conditions()
    fate = case(
        (results.c.verdict.in_(OVERRULED), "overruled"),
        (
            and_(results.c.model_hash == current.model_hash, results.c.settings_hash == current.settings_hash),
            "up_to_date",
        ),
        (instances.c.path.is_(None), "removed"),
        else_="queued",
    ).label("fate")
    chosen = select(results.c.instance_id, fate).join_from(results, instances).where(*photographs).subquery()
    with context.db.read() as conn:
        counts = {row[0]: row[1] for row in conn.execute(select(chosen.c.fate, func.count()).group_by(chosen.c.fate))}
        ids = [] if dry_run else conn.scalars(select(chosen.c.instance_id).where(chosen.c.fate == "queued")).all()
    # In short transactions, with pauses, so that a running service still gets to write.
    for start in range(0, len(ids), BATCH):
        with context.db.write() as conn:
            for key in ids[start : start + BATCH]:
                enqueue(
                    conn, Kind.ANALYSE, str(key), instance_id=key, priority=Priority.BACKFILL, payload={"send": send}
                )
                audit.record(conn, "reanalysis_asked", actor, instance_id=key, model_version=current.model_version)
        sleep(0.1)
    return Tally(**{field.name: counts.get(field.name, 0) for field in fields(Tally)})


def reinstate(context: Context, instance_id: int, actor: str) -> None:
    """Make a version of an image stand again, in place of the correction that superseded it."""
    with context.db.write() as conn:
        own = conn.scalars(select(results.c.superseded_by).where(results.c.instance_id == instance_id)).all()
        if not own or None in own:
            raise VcdrError(f"instance {instance_id} has not been superseded by a correction")
        if conn.scalar(select(instances.c.path).where(instances.c.id == instance_id)) is None:
            raise VcdrError(f"the file of instance {instance_id} is no longer stored: send it under a new UID")
        enqueue(conn, Kind.ANALYSE, str(instance_id), instance_id=instance_id, payload={"reinstate": True})
        audit.record(conn, "reinstatement_asked", actor, instance_id=instance_id)
