"""Threads that keep going until they are told to stop, and the means to wake them."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import wait

import structlog

from vcdr_dicom.store.database import UNAVAILABLE

log = structlog.get_logger()

GRACE_SECONDS = 20
"""How long the work in hand may take after SIGTERM, before it is released instead."""


class Wakeup:
    """Wakes a waiter in any process that holds it. It has no lock, so a process that is killed cannot jam it."""

    def __init__(self) -> None:
        self._reader, self._writer = multiprocessing.Pipe(duplex=False)
        for end in (self._reader, self._writer):
            os.set_blocking(end.fileno(), False)

    def notify(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._writer.fileno(), b".")

    def wait(self, seconds: float) -> None:
        if wait([self._reader], seconds):
            with suppress(BlockingIOError):
                os.read(self._reader.fileno(), 1 << 16)


def repeat(
    name: str, turn: Callable[[], object], seconds: float, stop: threading.Event, wakeup: Wakeup | None = None
) -> None:
    """Call `turn`, then wait for the time or the wakeup, until `stop`. No error ends the loop."""
    while not stop.is_set():
        try:
            turn()
        except UNAVAILABLE:
            log.warning("database.away", loop=name)
            stop.wait(1)
        except Exception:
            log.exception("loop.failed", loop=name)
            stop.wait(1)
        if not stop.is_set():
            (wakeup or stop).wait(seconds)


@contextmanager
def repeating(
    name: str, turn: Callable[[], object], seconds: float, stop: threading.Event, wakeup: Wakeup | None = None
) -> Iterator[None]:
    """Run `repeat` in a thread. Leaving the block sets `stop`, and lets the turn in hand finish."""
    thread = threading.Thread(target=repeat, args=(name, turn, seconds, stop, wakeup), name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        if wakeup:
            wakeup.notify()
        thread.join(GRACE_SECONDS)


def stop_on_signals() -> threading.Event:
    """An event that SIGTERM and Ctrl-C set."""
    stop, numbers = threading.Event(), (signal.SIGTERM, signal.SIGINT)
    # Any thread may get a signal, and a handler would then wait for ever for a sleeping main thread to run it.
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in numbers:
        signal.signal(number, lambda *_: None)

    def listen() -> None:
        while os.read(reader, 1)[0] not in numbers:
            pass
        stop.set()

    threading.Thread(target=listen, name="signals", daemon=True).start()
    return stop
