"""Facts of the whole site that must outlast a restart."""

from typing import Any

from sqlalchemy import Connection, bindparam, select

from vcdr_dicom.store.database import upsert
from vcdr_dicom.store.schema.visits import site_state

_VALUE = select(site_state.c.value).where(site_state.c.name == bindparam("name"))


def read_state(conn: Connection, name: str) -> Any:
    return conn.scalar(_VALUE, {"name": name})


def write_state(conn: Connection, name: str, value: object) -> None:
    new = upsert(conn, site_state).values(name=name, value=value)
    conn.execute(new.on_conflict_do_update(index_elements=["name"], set_={"value": value}))
