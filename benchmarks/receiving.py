"""Receiving alone, durably, beside Orthanc: the same files, from DCMTK's storescu, in turns."""

import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.figures import Figure
from tests.support.datasets import photograph, retina, save
from tests.support.process import free_port
from tests.support.servers import Orthanc
from tests.support.service import Vcdr, storescu

OBJECT_BYTES = 400_000
TURNS = 3


def measure(scratch: Path, quick: bool) -> list[Figure]:
    count, port = 60 if quick else 600, free_port()
    listener = Vcdr(scratch / "listener", "listener", "--port", port, ports=[port])
    figures = []
    with listener, Orthanc(scratch / "orthanc") as orthanc:
        for associations in (1, 4):
            ours, theirs = [], []
            for _ in range(TURNS):
                paths = _new_objects(scratch / "objects", count)
                ours.append(_rate(port, paths, associations))
                theirs.append(_rate(orthanc.port, paths, associations))
            rate, reference = statistics.median(ours), statistics.median(theirs)
            name = f"Receiving 400 kB objects, {associations} at a time"
            figures += [
                Figure(name, rate, "a second"),
                Figure(f"{name}, beside Orthanc", rate / reference, "x", at_least=1),
            ]
    return figures


def _new_objects(folder: Path, count: int) -> list[Path]:
    """Neither receiver decodes pixels, so noise of the right size stands in for them."""
    study = photograph(retina(64))
    same = {"StudyInstanceUID": study.StudyInstanceUID, "SeriesInstanceUID": study.SeriesInstanceUID}
    datasets = (photograph(retina(64), stream=os.urandom(OBJECT_BYTES), **same) for _ in range(count))
    paths = [save(dataset, folder / f"{number}.dcm") for number, dataset in enumerate(datasets)]
    os.sync()
    return paths


def _rate(port: int, paths: list[Path], associations: int) -> float:
    started = time.perf_counter()
    with ThreadPoolExecutor(associations) as pool:
        list(pool.map(lambda first: storescu(port, *paths[first::associations]), range(associations)))
    return len(paths) / (time.perf_counter() - started)
