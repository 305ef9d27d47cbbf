"""SQLite counts its own steps, so these hold the plans to account without a clock."""

import pytest

from tests.support.population import EVENT_FILTERS, RESULT_FILTERS, VISIT_FILTERS, populate
from vcdr_dicom.service.opening import open_context
from vcdr_dicom.service.visits.history import history_of
from vcdr_dicom.settings import Settings
from vcdr_dicom.store.erasure.deleting import delete_files
from vcdr_dicom.store.identity.files import held_ids
from vcdr_dicom.store.queries import paging
from vcdr_dicom.store.queries.events import find_events
from vcdr_dicom.store.queries.filters import EventFilters, ResultFilters, VisitFilters
from vcdr_dicom.store.queries.results import find_results
from vcdr_dicom.store.queries.visits import count_visits, find_visits

PAGE = 10


@pytest.fixture(scope="module")
def small_and_large(tmp_path_factory):
    contexts = [open_context(Settings(data_dir=tmp_path_factory.mktemp("cost"))) for _ in range(2)]
    for context, count in zip(contexts, (6400, 38_400), strict=True):
        populate(context, count)
    yield contexts
    for context in contexts:
        context.close()


@pytest.fixture
def growth(small_and_large, monkeypatch):
    # In step with these small tables, so that a rare value is rare and a common one common in both.
    monkeypatch.setattr(paging, "FEW_ROWS", 250)

    def steps(context, read):
        ticks = []
        with context.db.read() as conn:
            sqlite = conn.connection.driver_connection
            sqlite.set_progress_handler(lambda: ticks.append(1), 20)
            read(conn)
            sqlite.set_progress_handler(None, 0)
        return len(ticks) + 50

    return lambda read: steps(small_and_large[1], read) / steps(small_and_large[0], read)


@pytest.mark.parametrize("order", ["date", "risk"])
@pytest.mark.parametrize("name", RESULT_FILTERS)
def test_two_pages_of_results_cost_no_more_in_a_larger_table(growth, name, order):
    filters = ResultFilters(order=order, **RESULT_FILTERS[name])

    def read(conn):
        first = find_results(conn, filters, None, PAGE, photographs_only=name != "absent outcome")
        find_results(conn, filters, first.next, PAGE)

    assert growth(read) < 2


@pytest.mark.parametrize("order", ["date", "urgency"])
@pytest.mark.parametrize("name", VISIT_FILTERS)
def test_two_pages_of_visits_and_their_count_cost_no_more_in_a_larger_table(growth, name, order):
    filters = VisitFilters(order=order, **VISIT_FILTERS[name])
    assert growth(lambda conn: find_visits(conn, filters, find_visits(conn, filters, None, PAGE).next, PAGE)) < 2
    assert growth(lambda conn: count_visits(conn, filters, 3 * PAGE)) < 2


@pytest.mark.parametrize("name", EVENT_FILTERS)
def test_two_pages_of_events_cost_no_more_in_a_larger_table(growth, name):
    filters = EventFilters(**EVENT_FILTERS[name])
    assert growth(lambda conn: find_events(conn, filters, find_events(conn, filters, None, PAGE).next, PAGE)) < 2


def test_a_patients_history_costs_no_more_in_a_larger_table(growth):
    assert growth(lambda conn: history_of(conn, 777)) < 2


def test_finding_holds_and_erasing_a_file_cost_no_more_in_a_larger_table(growth):
    def erase(conn):
        conn.exec_driver_sql("BEGIN")
        assert delete_files(conn, [777])
        conn.rollback()

    assert growth(held_ids) < 2
    assert growth(erase) < 2


def test_a_scan_would_be_noticed(growth):
    assert growth(lambda conn: conn.exec_driver_sql("SELECT sum(quality) FROM results").all()) > 4
