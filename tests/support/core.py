"""The service's steps in the test's own process, with no network."""

import copy
import hashlib
import uuid
from contextlib import closing
from functools import cache
from pathlib import Path

from sqlalchemy import make_url, select, update

from tests.support.databases import ensure_sqlite
from tests.support.datasets import to_bytes
from vcdr_dicom.analysis.analyser import Analyser
from vcdr_dicom.network.arrival import Arrival
from vcdr_dicom.service.opening import open_context
from vcdr_dicom.service.outbox.delivery import DeliveryWorker
from vcdr_dicom.service.pipeline.intake import Intake
from vcdr_dicom.service.runtime.steps import drain
from vcdr_dicom.settings import Settings
from vcdr_dicom.store.database import SQLITE_FILE
from vcdr_dicom.store.records.results import results_where
from vcdr_dicom.store.schema.columns import now
from vcdr_dicom.store.schema.core import jobs, results

ONE_SET = ["DOC", "OT", "SEG", "SR", "visit SR"]
"""What a PACS gets for a visit of one photograph."""


def role_of(dataset):
    """Its modality, with a visit's SR told from a photograph's."""
    return "visit SR" if "visit SR" in dataset.get("SeriesDescription", "") else dataset.Modality


def arrival(context, dataset, **changes):
    """What the listener would hand over. Takes a dataset, or the bytes of a file."""
    if isinstance(dataset, bytes):
        content, uids = dataset, ("1.2.3", "1.2.4", "1.2.5")
    else:
        content = to_bytes(dataset)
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


def changed(dataset, **attributes):
    """A copy with the same UIDs, as a PACS sends it after a correction."""
    copied = copy.deepcopy(dataset)
    for keyword, value in attributes.items():
        setattr(copied, keyword, value)
    return copied


def standing(context):
    with context.db.read() as conn:
        return results_where(conn, results.c.superseded_by.is_(None))


def spooled(context):
    return {name for names in context.spool.batches_of_names() for name in names}


def deliver(context):
    """Try every delivery once, whatever its back-off."""
    with context.db.write() as conn:
        conn.execute(update(jobs).where(jobs.c.delivery_id.is_not(None)).values(due_at=now()))
    for destination in context.settings.recipients:
        with closing(DeliveryWorker(context, destination)) as delivery_worker:
            delivery_worker.drain()


@cache
def _analyser(options):
    return Analyser(options, threads=1)


def open_migrated(settings):
    stated = settings.database_url
    url = make_url(stated.get_secret_value() if stated else f"sqlite:///{settings.data_dir / SQLITE_FILE}")
    if url.drivername == "sqlite":
        ensure_sqlite(Path(url.database))
    return open_context(settings, migrate=True)


def open_core(folder, **settings):
    """A context whose models are loaded once for all tests. Reports wait, unless the quiet time is set."""
    context = open_migrated(Settings(data_dir=folder / "data", **{"study_quiet_seconds": 3600} | settings))
    context._analyser = _analyser(context.settings.analysis)
    return context
