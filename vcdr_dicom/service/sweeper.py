"""Finding what everything else missed: lost leases, due jobs that no worker heard of, and old files."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from vcdr_dicom.service import leases, loops, retention
from vcdr_dicom.service.context import Context
from vcdr_dicom.store import jobs

SWEEP_SECONDS = 0.5
STRAYS_SECONDS = 86_400


def sweep(context: Context) -> None:
    leases.reclaim(context, leases.LEASE_RAN_OUT)
    with context.db.read() as conn:
        if jobs.any_due(conn, jobs.WORK_LANE):
            context.wake()


@contextmanager
def sweeping(context: Context, stop: threading.Event) -> Iterator[None]:
    def remove_expired() -> None:
        while retention.remove_expired(context) and not stop.is_set():
            pass

    # A file outstays its time by a hundredth at most, within these limits.
    retention_seconds = min(max(864 * (context.settings.retention_days or 0), 2), 600)
    with (
        loops.repeating("sweeper", lambda: sweep(context), SWEEP_SECONDS, stop),
        loops.repeating("retention", remove_expired, retention_seconds, stop),
        loops.repeating("strays", lambda: retention.clear_strays(context, stop), STRAYS_SECONDS, stop),
    ):
        yield
