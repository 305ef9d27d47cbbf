"""The service's steps in the test's own process, with no network."""

import hashlib
import io
import uuid

from sqlalchemy import select

from vcdr_dicom.network.arrival import Arrival
from vcdr_dicom.service.intake import Intake
from vcdr_dicom.service.work import drain


def arrival(context, dataset, **changes):
    """What the listener would hand over. Takes a dataset, or the bytes of a file."""
    if isinstance(dataset, bytes):
        content, uids = dataset, ("1.2.3", "1.2.4", "1.2.5")
    else:
        dataset.save_as(buffer := io.BytesIO(), enforce_file_format=True)
        content = buffer.getvalue()
        uids = (dataset.SOPClassUID, dataset.SOPInstanceUID, dataset.file_meta.TransferSyntaxUID)
    path = context.spool.incoming / uuid.uuid4().hex
    path.write_bytes(content)
    facts = dict(zip(("sop_class_uid", "sop_instance_uid", "transfer_syntax_uid"), map(str, uids), strict=True))
    facts |= {"calling_ae_title": "CAMERA", "address": "127.0.0.1"}
    return Arrival(path=path, sha256=hashlib.sha256(content).hexdigest(), size=len(content), **facts | changes)


def receive(context, *datasets, **changes):
    for dataset in datasets:
        Intake(context).receive(arrival(context, dataset, **changes))


def ingest(context, *datasets, **changes):
    """Receive, then run every job that is due."""
    receive(context, *datasets, **changes)
    drain(context)


def rows(context, table, *conditions):
    with context.db.read() as conn:
        return conn.execute(select(table).where(*conditions).order_by(table.c.id)).all()
