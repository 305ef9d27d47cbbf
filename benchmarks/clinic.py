"""Work on real 12-megapixel photographs: backfill from Orthanc, the reading room, a manifest and a comparison."""

import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import VCDR, timed
from benchmarks.figures import Figure
from benchmarks.photographs import twelve_megapixel_files
from benchmarks.service import AT_ONCE, twelve_megapixel_camera, wait_for
from tests.support.core import rows
from tests.support.deployments import Embedded
from tests.support.servers import Orthanc
from tests.support.web import Browser, add_user, sign
from vcdr_dicom.service.context import Context
from vcdr_dicom.store.records.visits import find_visit
from vcdr_dicom.store.schema.core import results
from vcdr_dicom.store.schema.visits import visits
from vcdr_dicom.web.app import create_app


def measure(scratch: Path, quick: bool) -> list[Figure]:
    count = 4 if quick else 40
    with Orthanc(scratch / "pacs") as pacs, Embedded(scratch / "service", pacs.address, **AT_ONCE) as product:
        for file in twelve_megapixel_camera(scratch).take(count):
            pacs.upload(file)
        pacs.know("VCDR", product.port)
        backfill = ("backfill", "--since", "2024-01-01", "--until", "2024-01-31")
        runs = {"vcdr backfill, until all is fetched": timed(VCDR, *backfill, env=product.env)}
        wait_for(product, pause=0.5)
        assert product.count(results) == count
        runs["vcdr backfill again, with nothing to fetch"] = timed(VCDR, *backfill, env=product.env)
        runs["vcdr reconcile, with nothing to mend"] = timed(VCDR, "reconcile", env=product.env)
        room = list(_reading_room(product.context))
        wait_for(product, pause=0.5)
        runs["vcdr manifest"] = timed(VCDR, "manifest", scratch / "labelled", env=product.env)
        assert len(list((scratch / "labelled" / "photographs").iterdir())) == count
        runs["vcdr manifest again"] = timed(VCDR, "manifest", scratch / "labelled", env=product.env)
    runs = {f"{count} photographs: {name}": run for name, run in runs.items()}
    runs["vcdr compare"] = timed(VCDR, "compare", *(twelve_megapixel_files(scratch) * 2)[:2])
    return [*room, *(Figure(name, run.cpu_seconds, "s of its own CPU") for name, run in runs.items())]


def _reading_room(context: Context) -> Iterator[Figure]:
    """A reviewer opens and signs each visit. No picture has been asked for before."""
    add_user(context, "reviewer")
    browser, times = Browser(create_app(context)), defaultdict(list)
    browser.log_in("reviewer")
    for row in rows(context, visits):
        with context.db.read() as conn:
            shown = find_visit(conn, row.id).decision.photographs[0].result_id
        pages = {
            "worklist": "/",
            "visit's page": f"/visits/{row.id}",
            "sharp disc": f"/results/{shown}/near.jpg",
            "first tile": f"/results/{shown}/tiles/0/0/0.jpg",
            "later tile": f"/results/{shown}/tiles/0/1/1.jpg",
        }
        answers = {}
        for name, path in pages.items():
            started = time.process_time()
            answers[name] = browser.get(path).raise_for_status()
            times[name].append(time.process_time() - started)
        started = time.process_time()
        assert sign(browser, row.id, "do_not_refer", "Healthy rims.", answers["visit's page"].text).is_redirect
        times["signing"].append(time.process_time() - started)
    for name, seconds in times.items():
        yield Figure(f"Reading room: {name}", 1000 * statistics.median(seconds), "ms of CPU")
