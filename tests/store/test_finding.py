"""Searching and paging while the records change, on both databases."""

import re

import pytest
from alembic.command import upgrade
from sqlalchemy import text, update

from tests.support.population import populate
from vcdr_dicom.clinical.identity.people import Identity
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.service.opening import open_context
from vcdr_dicom.settings import Settings
from vcdr_dicom.store.database import Database, alembic_config
from vcdr_dicom.store.jobs import JobKind, add_job
from vcdr_dicom.store.queries import paging
from vcdr_dicom.store.queries.events import find_events, matching_events
from vcdr_dicom.store.queries.filters import EventFilters, ResultFilters, VisitFilters
from vcdr_dicom.store.queries.names import find_patients
from vcdr_dicom.store.queries.results import find_results, matching_results
from vcdr_dicom.store.queries.trace import trace_any
from vcdr_dicom.store.queries.visits import find_visits
from vcdr_dicom.store.records.patients import add_patient
from vcdr_dicom.store.records.results import lock_standing_result, supersede
from vcdr_dicom.store.records.visits import add_decision, find_visit, update_visit
from vcdr_dicom.store.schema.core import results


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def context(request, tmp_path_factory):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    with open_context(Settings(data_dir=tmp_path_factory.mktemp("finding"), database_url=url), migrate=True) as context:
        populate(context, 400)
        if url:
            with context.db.write() as conn:
                conn.execute(text("SELECT setval('decisions_id_seq', 400)"))
        yield context


@pytest.fixture
def conn(context):
    with context.db.write() as conn:
        yield conn
        conn.rollback()


def pages(conn, find, filters, size=37):
    after = None
    while True:
        page = find(conn, filters, after, size)
        yield page.items
        if not (after := page.next):
            return
        assert re.fullmatch(r"[\w-]+", after, re.ASCII)


def everything(conn, find, filters):
    return [item for page in pages(conn, find, filters) for item in page]


@pytest.mark.parametrize(
    ("patient_id", "name", "typed"),
    [
        ("X1", "Wałęsa^Test", ["Walesa", "WAŁĘ", "test walesa"]),
        ("X1", "Walesa^Test", ["Wałęsa"]),
        ("X1", "Østergård^Y\u0131ld\u0131z", ["Ostergard", "yildiz", "YILDIZ"]),
        ("X1", "Đặng^Þóra Æsa", ["dang", "thora aesa"]),
        ("X1", "Van der Berg^Ka\u02bbiu", ["vanderberg", "berg", "Kaiu", "Ka'iu"]),
        ("X1", "Иванов^Ёж=試験^सीता", ["иванов", "еж", "試", "सीता"]),
        ("943 476 5919", "", ["9434765919", "943476", "943 476 5919", "943-4765919", "5919"]),
        ("9434765919", "", ["943 476 5919", "\uff19\uff14\uff13"]),
        ("AB/12-3", "", ["ab123", "ab/12"]),
    ],
)
def test_a_patient_is_found_from_any_keyboard(conn, patient_id, name, typed):
    key = add_patient(conn, Identity("", patient_id, name))
    assert {each: [row.id for row in find_patients(conn, each, 20)] for each in typed} == {
        each: [key] for each in typed
    }


def test_an_accession_is_found_in_any_case_and_an_octs_leads_to_its_patient(conn):
    conn.execute(
        update(results).where(results.c.id == 153).values(accession="Oct9", model_version=None, status="measured")
    )
    conn.execute(text("DELETE FROM visit_images WHERE image_id = 153"))
    for name in ("search", "accession"):
        assert [row.id for row in everything(conn, find_visits, VisitFilters(**{name: "a78"}))] == [156]
        assert [row.patient_key for row in everything(conn, find_visits, VisitFilters(**{name: "oCT9"}))] == [27] * 4
        page = find_results(conn, ResultFilters(**{name: "OCT9"}), None, 9, photographs_only=True)
        assert [row.id for row in page.items] == [153]
        assert {each.patient_id for each in everything(conn, find_events, EventFilters(**{name: "oct9"}))} == {"P27"}


@pytest.mark.parametrize("few_rows", [10, 1000])
def test_a_search_covers_everyone_who_matches(conn, monkeypatch, few_rows):
    monkeypatch.setattr(paging, "FEW_ROWS", few_rows)
    for search, people in (("test", range(1, 51)), ("test patient1", [1, *range(10, 20)])):
        for find, kind, each in ((find_results, ResultFilters, 8), (find_visits, VisitFilters, 4)):
            found = everything(conn, find, kind(search=search))
            assert sorted(row.patient_key for row in found) == sorted([*people] * each)


def test_the_audit_refuses_a_search_that_it_would_cut(conn):
    with pytest.raises(VcdrError, match="More than 20 patients"):
        find_events(conn, EventFilters(search="test"), None, 10)


@pytest.mark.parametrize("order", ["date", "risk"])
def test_results_that_are_reviewed_between_pages_come_once_and_as_they_now_are(conn, order):
    filters = ResultFilters(order=order)
    expected, found = [row.instance_id for row in everything(conn, find_results, filters)], []
    for number, page in enumerate(pages(conn, find_results, filters)):
        found += page
        # Rows that were given, the next ones and the last, which is superseded again and again.
        for instance_id in {expected[0], expected[-1], *expected[len(found) - 2 : len(found) + 2]}:
            supersede(conn, lock_standing_result(conn, instance_id), risk=(None, 0.999, 0.0)[number % 3], vcdr=2.0)
    assert [row.instance_id for row in found] == expected
    assert (found[37].vcdr, found[-1].vcdr) == (2.0, 2.0)
    assert not any(row.superseded_by for row in found)


@pytest.mark.parametrize("order", ["date", "urgency"])
def test_visits_that_are_decided_again_between_pages_come_once(conn, order):
    filters = VisitFilters(order=order)
    expected, found = [row.id for row in everything(conn, find_visits, filters)], []
    for number, page in enumerate(pages(conn, find_visits, filters)):
        found += page
        for key in {expected[0], expected[-1], *expected[len(found) - 2 : len(found) + 2]}:
            visit = find_visit(conn, key)
            add_decision(conn, key, visit.decision, visit.decided_at)
            update_visit(conn, key, urgency=(99, -1)[number % 2])
    assert [row.id for row in found] == expected


def test_a_long_list_is_told_without_reading_it(conn):
    for query, count in ((matching_results(conn, ResultFilters()), 400), (matching_events(conn, EventFilters()), 800)):
        assert [paging.exceeds(conn, query, most) for most in (count - 1, count)] == [True, False]


def test_a_job_is_traced_to_its_patient(conn):
    add_job(conn, JobKind.ANALYSE, "again", instance_id=153, priority=0)
    for uid in ("2.25.153", "2.25.0.77"):
        assert [(job.patient_id, job.result_id) for job in trace_any(conn, uid).jobs] == [("P27", 153)]
    assert trace_any(conn, "1.2.3") is None


def test_an_upgrade_spells_stored_names_anew(tmp_path, empty_database_url):
    settings = Settings(data_dir=tmp_path, database_url=empty_database_url)
    db = Database(settings)
    with db.write() as conn:
        upgrade(alembic_config(conn), "0001")
        add = "INSERT INTO patients (issuer, patient_id, name, held, merged_into) VALUES ('', :id, :name, FALSE, :into)"
        conn.execute(text(add), [{"id": "1 2", "name": "Wałęsa", "into": None}, {"id": "7", "name": "Øst", "into": 1}])
    db.close()
    with open_context(settings, migrate=True) as context, context.db.read() as conn:
        assert [[row.id for row in find_patients(conn, each, 9)] for each in ("walesa", "12", "ost")] == [[1]] * 3
