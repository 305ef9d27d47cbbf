"""Taking back what was made of an image before its patient, study or eye was corrected."""

from collections.abc import Sequence
from typing import Any

import structlog
from sqlalchemy import Connection, Row, and_, delete, or_, select, update

from vcdr_dicom.service.asymmetry import mark_asymmetry
from vcdr_dicom.service.rnfl import withdraw_rnfl
from vcdr_dicom.service.studies import arm_report
from vcdr_dicom.settings import Settings
from vcdr_dicom.store import audit
from vcdr_dicom.store.notices import Notice, notify
from vcdr_dicom.store.tables import deliveries, jobs, objects, results

log = structlog.get_logger()


def withdraw(conn: Connection, settings: Settings, old: Row[Any], successor_id: int) -> None:
    """Stop what is not yet sent, name what must leave the PACS, and have the old study's report made again."""
    keys = {"instance_id": old.instance_id, "patient_key": old.patient_key}
    audit.record(conn, "superseded", audit.SYSTEM, result_id=old.id, by_result=successor_id, **keys)
    withdraw_rnfl(conn, settings, old.instance_id)
    if old.crop_path is None:
        return
    mark_asymmetry(conn, settings, old.study_uid, old.patient_key)
    # First, so that a report being drawn just now is either dropped or seen below.
    arm_report(conn, settings, old.study_uid, old.patient_key)
    made = _deliveries_showing(conn, old)
    unsent = [row.delivery_id for row in made if row.state in ("pending", "refused")]
    unqueued = delete(jobs).where(jobs.c.delivery_id.in_(unsent)).returning(jobs.c.delivery_id, jobs.c.attempts)
    untried = {row.delivery_id for row in conn.execute(unqueued) if row.attempts == 0}
    still_pending = and_(deliveries.c.id.in_(unsent), deliveries.c.state == "pending")
    conn.execute(update(deliveries).where(still_pending).values(state="cancelled"))
    lines = [_line(row) for row in made if row.state not in ("refused", "cancelled") and row.delivery_id not in untried]
    if lines:
        lines.insert(0, f"Remove these objects of study {old.study_uid}:")
    if old.verdict:
        lines.append("Its result had been reviewed: the new one needs a review too.")
    if lines:
        heading = f"Image {old.sop_instance_uid} came again with another patient, study or eye."
        notify(conn, Notice.REMOVE_FROM_PACS, "\n".join([heading, *lines]), **keys)
        log.warning("correction.needs_administrator", instance_id=old.instance_id, remedy="run `vcdr notices`")


def _deliveries_showing(conn: Connection, old: Row[Any]) -> Sequence[Row[Any]]:
    """Those of the image's own objects, and of every report of its study made since it was first read."""
    own = conn.execute(select(*results.c["id", "created_at"]).where(results.c.instance_id == old.instance_id)).all()
    reports = and_(
        objects.c.result_id.is_(None),
        objects.c.study_uid == old.study_uid,
        objects.c.patient_key == old.patient_key,
        objects.c.created_at >= min(row.created_at for row in own),
    )
    shown = or_(objects.c.result_id.in_([row.id for row in own]), reports)
    columns = (deliveries.c.id.label("delivery_id"), *deliveries.c["destination", "state"], objects)
    return conn.execute(select(*columns).join_from(deliveries, objects).where(shown).order_by(deliveries.c.id)).all()


def _line(row: Row[Any]) -> str:
    doubt = " (it may never have arrived)" if row.state == "pending" else ""
    return f"- from {row.destination}: {row.kind.upper()} {row.sop_instance_uid}{doubt}"
