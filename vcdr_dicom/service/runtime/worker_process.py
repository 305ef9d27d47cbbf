"""Setting up a process that analyses, in either mode."""

import gc
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

from vcdr_dicom.logs import configure_logging
from vcdr_dicom.service.context import Context
from vcdr_dicom.settings import Settings


def start_logging(settings: Settings) -> None:
    configure_logging(settings.log_level.upper(), {"json": True, "text": False, "auto": None}[settings.log_format])


def prepare_worker(settings: Settings) -> Context:
    """Load the models and the steps' libraries now, so that the first photograph does not wait for them."""
    start_logging(settings)
    # One thread each: processes share out the cores better than the libraries' own pools do.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    import cv2

    from vcdr_dicom.service.runtime import steps  # noqa: F401

    cv2.setNumThreads(1)
    context = Context(settings, inference_threads=1)
    _ = context.analyser
    # What is loaded stays for good, and the collector would search it again every few photographs.
    gc.freeze()
    return context


def probe_device(settings: Settings) -> str:
    """Load the models once, in a process of their own: CUDA does not survive a fork. Raises what went wrong."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_device, settings).result()


def _device(settings: Settings) -> str:
    return Context(settings).analyser.device
