"""The running service: sustained rate, idle latency and scaling."""

import itertools
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from pydicom.encaps import encapsulate
from pydicom.uid import generate_uid

from benchmarks.figures import Figure
from benchmarks.photographs import twelve_megapixel_files
from tests.support.datasets import distinct, jpeg, photograph, save
from tests.support.deployments import MODES, Deployment, Embedded
from tests.support.servers import Orthanc
from tests.support.service import storescu
from vcdr_dicom.analysis.analyser import Analyser
from vcdr_dicom.analysis.options import AnalysisOptions
from vcdr_dicom.service.pipeline.examine import examine
from vcdr_dicom.store.schema.core import deliveries, jobs, results

ASSOCIATIONS = 4
WARM_UP = 8
"""Photographs that are not timed, until every worker has started and loaded its fonts."""
FIRST_SHOT = datetime(2024, 1, 5, 8)
# Only the wait before a report differs from the defaults: it is part of neither the rate nor the latency.
AT_ONCE = {"study_quiet_seconds": 0}
LATER = {"study_quiet_seconds": 3600}


def measure(scratch: Path, quick: bool) -> list[Figure]:
    # Each deployment starts with an empty database, so the same files are new to each.
    files = twelve_megapixel_camera(scratch).take(WARM_UP + (8 if quick else 200))
    fewer = files[: WARM_UP + (8 if quick else 100)]
    figures = []
    for mode, sent, goal in (("embedded", files, 100), ("site", fewer, 30)):
        with Orthanc(scratch / f"pacs-{mode}") as pacs, MODES[mode](scratch / mode, pacs.address, **AT_ONCE) as product:
            name = f"C-STORE to all default objects in the PACS, sustained, {mode}"
            figures.append(Figure(name, sustained_rate(product, sent), "a second", times_reference=goal))
        with (
            Orthanc(scratch / f"idle-{mode}") as pacs,
            MODES[mode](scratch / f"{mode}2", pacs.address, **LATER) as product,
        ):
            name = f"One photograph to SEG, SR and picture in the PACS, 95th percentile, {mode}"
            figures.append(Figure(name, idle_latency(product, files[: 3 if quick else 60]), "s", times_reference=10))
    return [*figures, scaling(scratch, fewer), bare_scaling(files[: 4 if quick else 20])]


class Camera:
    """Makes files with their own UIDs and times, two to a patient. Equal pictures would be corrections."""

    def __init__(self, folder: Path, streams: list[bytes], rows: int, columns: int) -> None:
        self._folder = folder
        self._dataset = photograph(stream=streams[0], Rows=rows, Columns=columns, eye=None)
        self._streams = itertools.cycle(streams)
        self._numbers = itertools.count()

    def take(self, count: int) -> list[Path]:
        files = []
        for number in itertools.islice(self._numbers, count):
            if number % 2 == 0:
                self._dataset.StudyInstanceUID, self._dataset.PatientID = generate_uid(), f"TEST-{number}"
                self._pixels = cv2.imdecode(np.frombuffer(next(self._streams), np.uint8), cv2.IMREAD_COLOR_RGB)
            self._dataset.SOPInstanceUID = generate_uid()
            self._dataset.AcquisitionDateTime = f"{FIRST_SHOT + timedelta(seconds=5 * number):%Y%m%d%H%M%S}"
            self._dataset.PixelData = encapsulate([jpeg(distinct(self._pixels), 95)])
            files.append(save(self._dataset, self._folder / f"{len(files)}.dcm"))
        return files


def twelve_megapixel_camera(scratch: Path) -> Camera:
    sources = twelve_megapixel_files(scratch)
    size = cv2.imread(str(sources[0]), cv2.IMREAD_GRAYSCALE).shape
    return Camera(scratch / "sent", [source.read_bytes() for source in sources], *size)


def send(port: int, files: list[Path]) -> None:
    shares = [files[first::ASSOCIATIONS] for first in range(min(ASSOCIATIONS, len(files)))]
    with ThreadPoolExecutor(ASSOCIATIONS) as pool:
        list(pool.map(lambda share: storescu(port, *share), shares))


def wait_for(product: Deployment, *conditions: object, pause: float) -> None:
    while product.count(jobs, jobs.c.state != "failed", *conditions):
        time.sleep(pause)
    assert not product.count(jobs, jobs.c.state == "failed")
    assert not product.count(results, results.c.status != "measured")


def seconds_for(product: Deployment, files: list[Path], *conditions: object, pause: float = 0.1) -> float:
    started = time.perf_counter()
    send(product.port, files)
    wait_for(product, *conditions, pause=pause)
    return time.perf_counter() - started


def sustained_rate(product: Deployment, files: list[Path]) -> float:
    seconds_for(product, files[:WARM_UP])
    rate = len(files[WARM_UP:]) / seconds_for(product, files[WARM_UP:])
    assert product.count(results, results.c.superseded_by.is_(None)) == len(files)
    return rate


def idle_latency(product: Deployment, files: list[Path]) -> float:
    """From starting storescu until the PACS has acknowledged all three objects."""
    seconds = [seconds_for(product, [file], jobs.c.kind != "report", pause=0.01) for file in files]
    assert product.count(deliveries, deliveries.c.state == "delivered") == 3 * len(files)
    return float(np.percentile(seconds, 95))


def scaling(scratch: Path, files: list[Path]) -> Figure:
    rates = []
    for workers in (1, 2):
        with Embedded(scratch / f"workers-{workers}", workers=workers, **AT_ONCE) as product:
            rates.append(sustained_rate(product, files))
    return Figure("Two single-threaded workers against one", rates[1] / rates[0], "x", at_least=1.7)


def bare_scaling(files: list[Path]) -> Figure:
    """The most that the processor allows: its two cores may share their units, caches or memory."""
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(_seconds_to_examine, [files[:2]] * 2))
        alone, together = (max(pool.map(_seconds_to_examine, [files] * count)) for count in (1, 2))
    return Figure("Two processes that only analyse, against one", 2 * alone / together, "x")


def _seconds_to_examine(files: list[Path]) -> float:
    analyser, started = _single_threaded_analyser(), time.perf_counter()
    for file in files:
        examine(file, analyser)
    return time.perf_counter() - started


@cache
def _single_threaded_analyser() -> Analyser:
    cv2.setNumThreads(1)
    return Analyser(AnalysisOptions(), threads=1)
