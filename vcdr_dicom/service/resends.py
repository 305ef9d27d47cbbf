"""A resend adds nothing but an audit event."""

from sqlalchemy import Connection, select

from vcdr_dicom.store import audit
from vcdr_dicom.store.notices import Notice, notify
from vcdr_dicom.store.tables import results


def note_resend(conn: Connection, instance_id: int, sender: str, *, address: str) -> None:
    latest = select(results).where(results.c.instance_id == instance_id).order_by(results.c.id.desc()).limit(1)
    result = conn.execute(latest).first()
    keys = {"instance_id": instance_id, "patient_key": result.patient_key if result else None}
    audit.record(conn, "resent", sender, result_id=None, address=address, **keys)
    # A device emptying its backlog looks just like someone undoing a correction. Only a person can tell which it is.
    if result and result.superseded_by and result.findings:
        message = (
            f"Image {result.sop_instance_uid} came again as it was before its correction. The correction still "
            f"stands. If the earlier version is the right one, run `vcdr reanalyze --reinstate {instance_id}`."
        )
        notify(conn, Notice.OLD_VERSION_RESENT, message, **keys)
