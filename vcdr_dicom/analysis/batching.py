"""Merge the inputs of threads that wait for one network, as a GPU is only quick on batches."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np

from vcdr_dicom.arrays import Floats

Run = Callable[[Floats], list[Floats]]


class Batcher:
    """No timer delays a lone call: a batch is whatever queued up while the last one ran."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._waiting: list[tuple[Floats, Future[list[Floats]]]] = []
        self._waiting_lock = threading.Lock()
        self._running_lock = threading.Lock()

    def __call__(self, images: Floats) -> list[Floats]:
        answer: Future[list[Floats]] = Future()
        with self._waiting_lock:
            self._waiting.append((images, answer))
        with self._running_lock:
            if not answer.done():
                self._run_all_of_shape(images.shape[1:])
        return answer.result()

    def _run_all_of_shape(self, shape: tuple[int, ...]) -> None:
        with self._waiting_lock:
            batch = [call for call in self._waiting if call[0].shape[1:] == shape]
            self._waiting = [call for call in self._waiting if call[0].shape[1:] != shape]
        try:
            outputs = self._run(np.concatenate([images for images, _ in batch]))
        except Exception as error:
            for _, answer in batch:
                answer.set_exception(error)
            return
        start = 0
        for images, answer in batch:
            answer.set_result([output[start : start + len(images)] for output in outputs])
            start += len(images)
