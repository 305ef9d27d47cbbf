"""Sharing a batch out among the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Given = TypeVar("Given")
Made = TypeVar("Made")

MOST_THREADS = 8
"""Each holds one decoded photograph."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads_for(photographs: int) -> int:
    """A photograph a core beats all cores on each network in turn, since decoding uses only one."""
    return max(1, min(usable_cores(), photographs, MOST_THREADS))


def in_order(work: Callable[[Given], Made], items: Iterable[Given], threads: int, *, ahead: int) -> Iterator[Made]:
    """Items are taken in the caller's thread, and no more than `ahead` beyond the one that is given out."""
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Made]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
