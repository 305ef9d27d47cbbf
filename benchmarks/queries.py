"""Pages and filtered queries with 1,000,000 results against 10,000, on SQLite and PostgreSQL."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from benchmarks.databases import SMALL, Pair, pairs
from benchmarks.figures import Figure
from tests.support.population import EVENT_FILTERS, RESULT_FILTERS, VISIT_FILTERS
from tests.support.web import Browser
from vcdr_dicom.service.context import Context
from vcdr_dicom.service.results.reader import Reader
from vcdr_dicom.store.queries.filters import ResultFilters
from vcdr_dicom.store.queries.paging import BATCH_ROWS
from vcdr_dicom.web.app import create_app

_REQUESTS = {
    "worklist": {
        f"{name}, by {order}": ("/", filters | {"order": order})
        for name, filters in VISIT_FILTERS.items()
        for order in ("urgency", "date")
    },
    "list of photographs": {
        f"{name}, by {order}": ("/results", filters | {"order": order})
        for name, filters in RESULT_FILTERS.items()
        for order in ("risk", "date")
    },
    "other pages": {
        "patient": ("/patients/777", {}),
        "visit": ("/visits/778", {}),
        "visit among referrals to review": ("/visits/778", {"within": "advice=refer&only=review"}),
        "photograph": ("/results/777", {}),
        "corrections": ("/corrections", {}),
        "corrections of a patient": ("/corrections/patients/777", {}),
        "queue": ("/queue", {}),
        "OCT exams": ("/exams", {}),
        "audit": ("/audit", {}),
        "audit of a patient": ("/audit", {"patient": "P777"}),
        "metrics": ("/metrics", {}),
    },
    "visits query": {name: ("/api/visits", filters) for name, filters in VISIT_FILTERS.items()},
    "results query": {name: ("/api/results", filters) for name, filters in RESULT_FILTERS.items()},
    "audit query": {name: ("/api/audit", filters) for name, filters in EVENT_FILTERS.items()},
}
# These sum up all that they select, so they grow with it.
_SUMMARIES = {
    "overview of 12 weeks": ("/overview", {"until": "2024-06-30"}),
    "agreement with reviewers": ("/agreement", {}),
}


def measure(scratch: Path, quick: bool) -> list[Figure]:
    return [figure for pair in pairs(scratch, quick) for figure in _compare(pair, quick)]


def _compare(pair: Pair, quick: bool) -> Iterator[Figure]:
    database, small, large, count = pair
    browsers = [Browser(create_app(context)) for context in (small, large)]
    for browser in browsers:
        browser.log_in("admin")
    # SQLite works in this process, whose processor time other work disturbs less than it does the clock.
    clock, rounds = (time.process_time, 3) if small.db.is_sqlite else (time.perf_counter, 3 if quick else 9)
    for group, requests in _REQUESTS.items():
        times = {name: _seconds(browsers, *request, clock, rounds) for name, request in requests.items()}
        name, (before, after) = max(times.items(), key=lambda item: item[1][1] / item[1][0])
        worst = f"{database} {group}, worst of {len(times)} ({name})"
        yield Figure(f"{worst}: {count:,} results over {SMALL:,}", after / before, "x", at_most=2)
        yield Figure(f"{database} {group}, slowest", 1000 * max(each[1] for each in times.values()), "ms")
    for name, request in _SUMMARIES.items():
        (seconds,) = _seconds(browsers[1:], *request, clock, 3)
        yield Figure(f"{database} {name}, among {count:,} results of five years", 1000 * seconds, "ms")
    few, many = (2 * BATCH_ROWS, 4 * BATCH_ROWS) if quick else (SMALL, 5 * SMALL)
    ratio = _export_peak(large, many) / _export_peak(small, few)
    yield Figure(f"{database} export's peak memory: {many:,} rows over {few:,}", ratio, "x", at_most=1.5)


def _seconds(
    browsers: list[Browser], path: str, filters: dict[str, object], clock: Callable[[], float], rounds: int
) -> list[float]:
    """The least for each. They take turns, so that a quiet moment serves both."""

    def timed(browser: Browser) -> float:
        start = clock()
        browser.get(path, params=filters).raise_for_status()
        return clock() - start

    turns = [[timed(browser) for browser in browsers] for _ in range(rounds)]
    return [min(own) for own in zip(*turns, strict=True)]


def _export_peak(context: Context, rows: int) -> int:
    tracemalloc.start()
    try:
        assert sum(1 for _ in islice(Reader(context, "benchmark", "cli").all_results(ResultFilters()), rows)) == rows
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
