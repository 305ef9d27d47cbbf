"""A patient's audit holds everyone who saw them, and nobody else."""

import pytest
from alembic.command import upgrade
from sqlalchemy import select, text
from sqlalchemy.exc import DBAPIError
from typer.testing import CliRunner

from tests.support.core import changed, ingest, open_core, rows, standing
from tests.support.datasets import photograph
from tests.support.population import populate
from tests.support.web import words
from vcdr_dicom.cli.main import app
from vcdr_dicom.service.identity.merges import merge_patients
from vcdr_dicom.service.identity.moves import move_study
from vcdr_dicom.service.identity.undo import undo_change
from vcdr_dicom.service.results.reader import Reader
from vcdr_dicom.settings import Settings
from vcdr_dicom.store import audit
from vcdr_dicom.store.database import Database, alembic_config
from vcdr_dicom.store.queries.events import find_events
from vcdr_dicom.store.queries.filters import EventFilters, ResultFilters
from vcdr_dicom.store.records.notices import NoticeKind, notify
from vcdr_dicom.store.schema.core import audit as log
from vcdr_dicom.store.schema.core import audit_patients


def events(context, **filters):
    with context.db.read() as conn:
        return find_events(conn, EventFilters(**filters), None, 1000).items


def readers(context, patient, **filters):
    found = events(context, patient=patient, **filters)
    return {event.actor for event in found if event.action in ("viewed", "exported")}


def look(context, actor, **filters):
    assert Reader(context, actor, "api").results(ResultFilters(**filters), None, 50).items


def vcdr(context, *arguments):
    done = CliRunner().invoke(app, [*map(str, arguments), "--data-dir", str(context.settings.data_dir)])
    assert done.exit_code == 0, (done.output, done.exception)
    return done.stdout


def two_patients(context, **second):
    first = photograph(PatientID="P1", PatientName="Test^One", AccessionNumber="A1")
    ingest(
        context, first, photograph(**{"PatientID": "P2", "PatientName": "Test^Two", "AccessionNumber": "A2"} | second)
    )
    return first


def test_each_way_of_reading_is_one_event_in_the_audit_of_those_shown(context, logged_in, tmp_path):
    two_patients(context)
    admin = logged_in("admin")
    with context.db.write() as conn:
        notify(conn, NoticeKind.UID_REUSED, "About P1", patient_key=1)
    (table := tmp_path / "oct.csv").write_text("Patient ID,Eye,Exam Date,Mean RNFL\nP1,OD,2024-01-15,101\n")
    of_one = ["/?search=one", "/results?search=one", "/api/results?accession=A1", "/api/visits?accession=A1"]
    of_one += ["/api/results.csv?accession=A1", "/api/visits.csv?accession=A1", "/audit?accession=A1", "/queue"]
    of_one += ["/api/audit.csv?accession=A1", ("results", "--json", "--accession", "A1"), ("notices",), ("jobs",)]
    of_one += [("rnfl", "import", table), ("rnfl", "list")]
    for way in [*of_one, "/results", "/api/visits.csv", ("export",)]:
        before = [len(events(context, patient=each)) for each in ("P1", "P2")]
        admin.get(way).raise_for_status() if isinstance(way, str) else vcdr(context, *way)
        added = [len(events(context, patient=each)) - count for each, count in zip(("P1", "P2"), before, strict=True)]
        assert added == [1, way not in of_one], way


def test_an_export_records_each_batch_before_giving_it_and_nothing_beyond_its_limit(
    tmp_path, database_url, monkeypatch
):
    monkeypatch.setattr("vcdr_dicom.service.results.reader.BATCH_ROWS", 2)
    with open_core(tmp_path, database_url=database_url) as context:
        populate(context, 80)
        exported = Reader(context, "exporter", "cli").all_results(ResultFilters(), limit=4)
        assert next(exported).patient_id == "P10"
        assert (readers(context, "P10"), readers(context, "P9")) == ({"exporter"}, set())
        assert len(list(exported)) == 3
        assert (readers(context, "P9"), readers(context, "P8")) == ({"exporter"}, set())
        assert len(rows(context, log, log.c.action == "exported")) == 1
        emptying = ["DELETE FROM audit_patients", *([] if context.db.is_sqlite else ["TRUNCATE audit_patients"])]
        for statement in ("UPDATE audit_patients SET event_id = 1", *emptying):
            with pytest.raises(DBAPIError, match="append-only"), context.db.write() as conn:
                conn.execute(text(statement))


@pytest.mark.parametrize("kind", ["merge", "move"])
def test_the_audit_follows_a_change_and_its_undoing(tmp_path, database_url, kind):
    with open_core(tmp_path, database_url=database_url) as context:
        study = two_patients(context).StudyInstanceUID
        look(context, "before", accession="A1")
        look(context, "other", accession="A2")
        with context.db.write() as conn:
            if kind == "merge":
                change = merge_patients(conn, context.settings, 1, into=2, actor="admin")
            else:
                change = move_study(conn, context.settings, study, to=2, actor="admin")
        look(context, "during", accession="A1")
        assert readers(context, "P2") == {"before", "other", "during"}
        with context.db.write() as conn:
            undo_change(conn, context.settings, change.id, actor="admin")
        look(context, "after", accession="A2")
        assert readers(context, "P1") == {"before", "during"}
        assert readers(context, "P2") == {"other", "during", "after"}


def test_the_audit_follows_a_correction_by_the_pacs(context):
    first = two_patients(context)
    look(context, "before", accession="A1")
    ingest(context, changed(first, PatientID="P3", PatientName="Test^Three"))
    assert (readers(context, "P3"), readers(context, "P2")) == ({"before"}, set())


def test_two_issuers_patients_stay_apart(context, logged_in):
    two_patients(context, PatientID="P1", IssuerOfPatientID="NORTH")
    look(context, "first", accession="A1")
    look(context, "second", accession="A2")
    look(context, "both")
    assert readers(context, "P1", issuer="NORTH") == {"second", "both"}
    assert readers(context, "P1", record=1) == {"first", "both"}
    seen = [(event.actor, event.issuer) for event in events(context, patient="P1", action="viewed")]
    assert seen == [("both", ""), ("both", "NORTH"), ("second", "NORTH"), ("first", "")]
    one, other = vcdr(context, "audit", "--patient", "P1").split("Record 2, of issuer 'NORTH':")
    assert ["first viewed" in one, "second viewed" in one, "first viewed" in other] == [True, False, False]
    admin = logged_in("admin")
    choice = admin.get("/audit?patient=P1").text
    assert "/audit?patient=P1&amp;record=2" in choice
    assert 'id="events"' not in choice
    assert "second viewed a list of results" in words(admin.get("/audit?patient=P1&record=2").text, "events")


def test_after_erasure_nothing_names_the_patient(context):
    two_patients(context)
    look(context, "reader", patient="P1")
    vcdr(context, "purge", "P1", "--yes")
    assert events(context, patient="P1") == events(context, record=1) == []
    assert all(event.patient_id != "P1" and "P1" not in event.sentence for event in events(context))


def test_a_page_is_one_event_but_a_picture_by_itself_is_recorded(context, logged_in):
    ingest(context, photograph())
    viewer, [result] = logged_in("viewer"), standing(context)
    for path in (
        "/results/1/disc.jpg",
        f"/visits/{result.visit_id}",
        "/results/1/disc.jpg",
        "/results/1/photograph.jpg",
    ):
        viewer.get(path).raise_for_status()
    for path in ("", "/disc.jpg", "/photograph.jpg"):
        viewer.get(f"/results/1{path}").raise_for_status()
    viewer.get("/results/1/disc.jpg", headers={"Sec-Fetch-Dest": "document"})
    logged_in("admin").get("/results/1/disc.jpg")
    reviewer = logged_in("reviewer")
    for path in ("/patients/1", "/results/1/disc.jpg"):
        reviewer.get(path).raise_for_status()
    seen = [event.detail["what"] for event in events(context, action="viewed")][::-1]
    assert seen == ["disc", "visit", "photograph", "result", "disc", "disc", "patient"]


def test_the_migration_counts_the_lists_of_earlier_events(tmp_path, empty_database_url):
    db = Database(Settings(data_dir=tmp_path, database_url=empty_database_url))
    with db.write() as conn:
        upgrade(alembic_config(conn), "0004")
        for key in (1, 2, 3):
            conn.execute(
                text(f"INSERT INTO patients (issuer, patient_id, name, held) VALUES ('', 'P{key}', '', FALSE)")
            )
        reading = (
            "(patient_key, state, device, source, measures, created_at) VALUES (3, '', '', '', '{}', '2020-01-01')"
        )
        conn.execute(text(f"INSERT INTO rnfl_readings {reading}"))
        blanks = "'', " * 7
        file = "sop_instance_uid, sop_class_uid, transfer_syntax_uid, sha256, sender_ae, sender_address, default_issuer"
        conn.execute(text(f"INSERT INTO instances ({file}, size_bytes, received_at) VALUES ({blanks}1, '2020-01-01')"))
        result = "instance_id, patient_key, sop_instance_uid, status, acquired_at, created_at"
        conn.execute(text(f"INSERT INTO results ({result}) VALUES (1, 2, '', '', '2020-01-01', '2020-01-01')"))
        audit.record(conn, "viewed", "old", results=[1, 99], patients=[1, 2])
        audit.record(conn, "viewed", "old", readings=[1])
        audit.record(conn, "backfill", "old", patients=2)
    db.migrate()
    with db.read() as conn:
        assert sorted(map(tuple, conn.execute(select(audit_patients)))) == [(1, 1), (2, 1), (3, 2)]
    db.close()
