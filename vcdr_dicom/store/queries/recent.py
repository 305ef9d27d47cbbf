"""The latest outcomes and deliveries, for monitoring."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, select

from vcdr_dicom.store.rows import columns_of, read_all
from vcdr_dicom.store.schema.core import deliveries, instances, objects, results


@dataclass(frozen=True, kw_only=True)
class RecentOutcome:
    instance_id: int
    received_at: datetime
    created_at: datetime
    device: str | None
    status: str
    vcdr: float | None
    risk: float | None
    refer: bool | None


@dataclass(frozen=True, kw_only=True)
class RecentDelivery:
    destination: str
    state: str
    created_at: datetime
    """Its object's."""
    updated_at: datetime


def recent_outcomes(conn: Connection, since: datetime, limit: int) -> list[RecentOutcome]:
    """Each object's first result only: a later one comes from a review or a reanalysis, not from the device."""
    latest = select(*columns_of(RecentOutcome, results)).order_by(results.c.id.desc()).limit(limit).subquery()
    # Given a join, PostgreSQL would search all files for the recent ones.
    received_at = select(instances.c.received_at).where(instances.c.id == latest.c.instance_id).scalar_subquery()
    query = (
        select(latest, received_at.label("received_at")).where(received_at > since).order_by(latest.c.created_at.desc())
    )
    return list({outcome.instance_id: outcome for outcome in read_all(conn, RecentOutcome, query)}.values())


def recent_deliveries(conn: Connection, since: datetime, limit: int) -> list[RecentDelivery]:
    latest = select(deliveries).order_by(deliveries.c.id.desc()).limit(limit).subquery()
    query = select(*latest.c["destination", "state", "updated_at"], objects.c.created_at)
    query = query.join_from(latest, objects, objects.c.id == latest.c.object_id)
    return read_all(conn, RecentDelivery, query.where(latest.c.updated_at > since))
