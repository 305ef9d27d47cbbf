"""What is kept of a photograph even after retention has removed its file."""

from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Row, select

from vcdr_dicom.analysis.overlay import DiscCrop
from vcdr_dicom.analysis.views import View
from vcdr_dicom.dicom.header import Header
from vcdr_dicom.service.context import Context
from vcdr_dicom.store.tables import instances

HEADER = TypeAdapter(Header)


def header_of(context: Context, instance_id: int) -> Header:
    with context.db.read() as conn:
        return HEADER.validate_python(conn.scalar(select(instances.c.header).where(instances.c.id == instance_id)))


def crop_of(context: Context, result: Row[Any]) -> DiscCrop | None:
    """The disc of a measured photograph, or the whole of an ungradable one."""
    if result.crop_path is None:
        return None
    return DiscCrop.from_jpeg(context.spool.path(result.crop_path).read_bytes(), View(**result.crop_view))
