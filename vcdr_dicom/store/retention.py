"""Which stored files have had their time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, Table, and_, func, or_, select, update

from vcdr_dicom.dicom.read.classify import OWN_RESULT
from vcdr_dicom.settings import ObjectKind
from vcdr_dicom.store import audit
from vcdr_dicom.store.records.objects import MESSAGE_KINDS, DeliveryState
from vcdr_dicom.store.records.oct import awaits_review
from vcdr_dicom.store.records.results import IMAGE_ID
from vcdr_dicom.store.schema.columns import now
from vcdr_dicom.store.schema.core import deliveries, instances, jobs, objects, results
from vcdr_dicom.store.schema.indexes import STANDING_PHOTOGRAPH
from vcdr_dicom.store.schema.visits import visit_images

LARGE_KINDS = (ObjectKind.SEG, ObjectKind.SC, ObjectKind.PICTURE, *MESSAGE_KINDS)
_HAS_WORK = select(jobs.c.id).where(jobs.c.instance_id == instances.c.id).exists()
_IS_SPARE = and_(instances.c.path.is_not(None), instances.c.skipped_at.is_not(None), ~_HAS_WORK)


@dataclass(frozen=True)
class Expired:
    """The rows of a table whose files may go."""

    table: Table
    condition: ColumnElement[bool]
    order: ColumnElement[datetime] | None = None

    def find(self, conn: Connection, limit: int) -> Sequence[int]:
        return conn.scalars(select(self.table.c.id).where(self.condition).order_by(self.order).limit(limit)).all()

    def release(self, conn: Connection, ids: Sequence[int]) -> list[str]:
        """Forget the files of those that are still expired, and return their names."""
        table = self.table
        rows = conn.execute(select(*table.c["id", "path"]).where(self.condition, table.c.id.in_(ids))).all()
        conn.execute(update(table).where(table.c.id.in_([row.id for row in rows])).values(path=None))
        for row in rows if table is instances else ():
            audit.record(conn, "image_removed", audit.SYSTEM, instance_id=row.id)
        return [row.path for row in rows]


def mark_spare(conn: Connection, instance_id: int, is_spare: bool) -> None:
    conn.execute(update(instances).filter_by(id=instance_id).values(skipped_at=now() if is_spare else None))


def spare_files() -> Expired:
    """Those that may go before their time. Not our own objects, which a reconciliation may be about to read."""
    is_ours = select(results.c.id).where(results.c.instance_id == instances.c.id, results.c.reason == OWN_RESULT)
    return Expired(instances, _IS_SPARE & ~is_ours.exists(), instances.c.skipped_at)


def spare_bytes(conn: Connection) -> int:
    return int(conn.scalar(select(func.sum(instances.c.size_bytes)).where(spare_files().condition)) or 0)


def photographs_without_files(conn: Connection) -> Sequence[int]:
    """The instances of those that still count."""
    counts = STANDING_PHOTOGRAPH & ~results.c.withdrawn
    return conn.scalars(select(instances.c.id).join(results).where(counts, instances.c.path.is_(None))).all()


def expired_skipped(before: datetime) -> list[Expired]:
    return _older(instances, "skipped_at", before, _IS_SPARE)


def expired_images(before: datetime) -> list[Expired]:
    own_results = results.c.instance_id == instances.c.id
    its_visit = select(visit_images.c.visit_id).where(visit_images.c.image_id == IMAGE_ID).correlate(results)
    unreported = or_(jobs.c.visit_id == its_visit.scalar_subquery(), jobs.c.patient_key == results.c.patient_key)
    report = select(jobs.c.id).join_from(results, jobs, unreported).where(own_results)
    # The study's deliveries, because its report page shows this image too.
    of_study = results.join(objects, results.c.study_uid == objects.c.study_uid).join(deliveries)
    unsent = (
        select(deliveries.c.id).select_from(of_study).where(own_results, deliveries.c.state == DeliveryState.PENDING)
    )
    needed = _HAS_WORK | report.exists() | unsent.exists() | awaits_review(instances.c.id)
    return _older(instances, "received_at", before, instances.c.path.is_not(None) & ~needed)


def expired_objects(before: datetime) -> list[Expired]:
    queued = select(jobs.c.id).join_from(jobs, deliveries).where(deliveries.c.object_id == objects.c.id)
    large = objects.c.path.is_not(None) & objects.c.kind.in_(LARGE_KINDS)
    return _older(objects, "created_at", before, large & ~queued.exists())


def _older(table: Table, time: str, before: datetime, may_go: ColumnElement[bool]) -> list[Expired]:
    """By their time; or, where that lies in the future and so is wrong, because a later row is old enough.

    The times are never corrected: if the present clock were the wrong one, that would bring every removal forward.
    """
    later = table.alias()
    last_old = select(later.c.id).where(later.c[time] < before).order_by(later.c.id.desc()).limit(1)
    misdated = (table.c[time] > now()) & (table.c.id < last_old.scalar_subquery())
    return [Expired(table, may_go & old) for old in (table.c[time] < before, misdated)]
