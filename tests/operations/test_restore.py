"""The steps of docs/restore.md, with a real PACS."""

import shutil
import subprocess
from contextlib import contextmanager
from datetime import date

import pytest
from typer.testing import CliRunner

from tests.support.clinic import Clinic, photo
from tests.support.core import changed, deliver, receive, rows, standing
from tests.support.corrections import rejection_note
from tests.support.datasets import photograph
from tests.support.needs import need_program
from tests.support.pacs_reports import advice_in, is_page, page_advice, page_text
from tests.support.service import Serve, run_vcdr
from tests.support.waiting import wait_until
from vcdr_dicom.cli.main import app
from vcdr_dicom.network.dimse.listener import Listener
from vcdr_dicom.network.search import Search
from vcdr_dicom.service.admin.backfill import Backfill, choose_source
from vcdr_dicom.service.admin.erasure.purge import erase
from vcdr_dicom.service.admin.erasure.scope import Target
from vcdr_dicom.service.admin.restore.reconcile import Reconciliation
from vcdr_dicom.service.outbox.hold import hold_deliveries
from vcdr_dicom.service.pipeline.intake import Intake
from vcdr_dicom.service.runtime.steps import drain
from vcdr_dicom.store.schema.core import instances, jobs, notices, patients


def back_up(data_dir, backup):
    backup.mkdir(parents=True)
    subprocess.run([need_program("sqlite3"), data_dir / "vcdr.sqlite", f".backup {backup / 'vcdr.sqlite'}"], check=True)
    shutil.copytree(data_dir / "spool", backup / "spool")


def move(orthanc, dataset, patient_id, *, keep_uids):
    """Put a study under another patient, with our objects in it."""
    (study,) = orthanc.call("POST", "/tools/lookup", data=dataset.StudyInstanceUID).json()
    if not keep_uids:
        (patient,) = orthanc.call("POST", "/tools/lookup", data=dataset.PatientID).json()
        request = {"Replace": {"PatientID": patient_id}, "Force": True, "KeepSource": False}
        orthanc.call("POST", f"/patients/{patient['ID']}/modify", json=request)
        return
    # Orthanc keeps UIDs only where it may overwrite objects, which would hide a UID that we use twice.
    own = [each for each in orthanc.instances() if each.StudyInstanceUID == dataset.StudyInstanceUID]
    orthanc.call("DELETE", f"/studies/{study['ID']}")
    for each in own:
        orthanc.upload(changed(each, PatientID=patient_id))


class Hospital:
    """A clinic whose PACS has all that it is sent."""

    def __init__(self, folder, orthanc, address, **settings):
        self.folder, self.orthanc = folder, orthanc
        self.settings = {"pacs": address, "port": 0, "min_free_mb": 0}
        self.clinic = Clinic(folder / "live", **self.settings | settings)

    def take(self, *datasets):
        for dataset in datasets:
            self.orthanc.upload(dataset)
        return self.clinic.send(*datasets)

    def back_up(self):
        back_up(self.clinic.context.settings.data_dir, self.folder / "restored" / "data")

    def restore(self):
        self.clinic.context.close()
        with Clinic(self.folder / "restored") as stopped, stopped.context.db.write() as conn:
            hold_deliveries(conn, "admin")
        self.clinic = Clinic(self.folder / "restored", **self.settings)

    @contextmanager
    def fetching(self, kind, **options):
        context = self.clinic.context
        with Listener(context.settings, context.spool.incoming, Intake(context).receive) as listener:
            self.orthanc.know("VCDR", listener.port)
            yield kind(context, choose_source(context.settings, None), lambda _: drain(context), **options)
        self.clinic.work()

    def reconcile(self, since=date(2023, 12, 1), **options):
        with self.fetching(Reconciliation, **options) as run:
            return run.reconcile(since, "admin")

    def backfill(self, **options):
        with self.fetching(Backfill) as run:
            return run.run(Search(since=date(2024, 1, 1), until=date(2024, 1, 31)), "admin", **options)

    def notices(self, kind):
        return "\n".join(row.message for row in rows(self.clinic.context, notices, notices.c.kind == kind))

    def in_pacs(self):
        return {dataset.SOPInstanceUID: dataset for dataset in self.orthanc.instances()}


@pytest.fixture
def hospital(tmp_path, orthanc, request):
    opened = Hospital(tmp_path, orthanc, getattr(orthanc, getattr(request, "param", "address")))
    yield opened
    opened.clinic.context.close()


@pytest.mark.parametrize("hospital", ["address", "dicomweb_url"], indirect=True)
def test_corrections_late_uploads_and_rejections_since_the_backup_all_count(hospital, orthanc):
    days = {"A": "20240105", "B": "20200105", "C": "20240105"}
    kept, renumbered, rejected = hospital.take(*(photo("R", 0.8, patient=each, day=days[each]) for each in "ABC"))
    hospital.back_up()
    move(orthanc, kept, "A2", keep_uids=True)
    move(orthanc, renumbered, "B2", keep_uids=False)
    orthanc.upload(rejection_note(rejected))
    orthanc.upload(photo("R", 0.8, patient="LATE", day="20231220"))
    hospital.restore()

    tally = hospital.reconcile()
    assert sorted(visit.patient_id for visit in hospital.clinic.visits()) == ["A2", "B2", "LATE"]
    assert (tally.changed, tally.gone_studies, tally.failed_studies) == (1, 0, 0)
    pages = [each for each in orthanc.instances() if is_page(each)]
    unlisted = [each for each in pages if each.SOPInstanceUID not in hospital.notices("remove from PACS")]
    assert sorted(each.PatientID for each in unlisted) == ["A2", "B2", "LATE"]
    assert all(each.PatientID in page_text(each) for each in unlisted)
    assert not rows(hospital.clinic.context, jobs)

    before = hospital.in_pacs().keys(), rows(hospital.clinic.context, notices)
    assert hospital.reconcile().retrieved == 0
    assert (hospital.in_pacs().keys(), rows(hospital.clinic.context, notices)) == before


def test_what_was_sent_after_the_backup_is_not_sent_again_and_later_reports_follow_it(hospital, orthanc):
    waiting = photo("R", 0.8, patient="WAITING")
    orthanc.upload(waiting)
    receive(hospital.clinic.context, waiting)
    drain(hospital.clinic.context)
    hospital.back_up()
    deliver(hospital.clinic.context)
    (right,) = hospital.take(photo("R", 0.4))
    hospital.take(photo("L", 0.4))
    before = hospital.in_pacs()
    hospital.restore()

    tally = hospital.reconcile()
    assert hospital.in_pacs() == before
    assert (tally.sent_already, rows(hospital.clinic.context, notices)) == (13, [])
    hospital.clinic.review(right, "corrected", vcdr=0.9)
    (page,) = (each for uid, each in hospital.in_pacs().items() if uid not in before and is_page(each))
    assert "Report 3" in page_text(page)
    assert advice_in(orthanc, right) == {"refer"}


def test_a_report_that_the_pacs_has_outgrown_is_replaced(hospital, orthanc):
    hospital.back_up()
    (right,) = hospital.take(photo("R", 0.4))
    orthanc.upload(photo("L", 0.8))
    hospital.restore()
    hospital.reconcile()
    assert sorted(page_advice(each) for each in orthanc.instances() if is_page(each)) == ["incomplete", "refer"]
    assert advice_in(orthanc, right) == {"refer"}


def test_a_clinicians_referral_from_after_the_backup_stays_in_the_pacs_and_is_asked_for(hospital, orthanc):
    hospital.back_up()
    right, _ = hospital.take(photo("R", 0.4), photo("L", 0.4))
    hospital.clinic.sign("refer", comment="A notch.")
    before = hospital.in_pacs()
    hospital.restore()
    assert hospital.reconcile().lost_reviews == 1
    assert hospital.in_pacs() == before
    assert "REFER, signed" in hospital.notices("review lost")
    assert [visit.report_outdated for visit in hospital.clinic.visits()] == [True]
    hospital.clinic.sign("refer", comment="A notch.")
    assert advice_in(orthanc, right) == {"refer"}


def test_a_uid_that_went_out_with_other_content_is_not_used_again(hospital, orthanc):
    hospital.back_up()
    misdated = photo("R", 0.8, day="20240104")
    hospital.clinic.send(misdated)
    sent = hospital.in_pacs()
    orthanc.upload(changed(misdated, StudyDate="20240105"))
    hospital.restore()
    hospital.reconcile()
    new = [each for uid, each in hospital.in_pacs().items() if uid not in sent and each.Modality != "OP"]
    assert sorted((each.Modality, each.StudyDate) for each in new) == [
        (name, "20240105") for name in ("DOC", "OT", "SEG", "SR", "SR")
    ]
    assert all(uid in hospital.notices("remove from PACS") for uid, each in sent.items() if each.SeriesNumber < 9003)


def test_what_the_pacs_no_longer_lists_stands_and_is_pointed_out_and_a_lost_file_comes_back(hospital, orthanc):
    (gone,) = hospital.clinic.send(photo("R", 0.8, patient="GONE"))
    hospital.take(photo("R", 0.8))
    hospital.back_up()
    hospital.restore()
    context = hospital.clinic.context
    lost = context.spool.path(rows(context, instances)[1].path)
    lost.unlink()
    assert hospital.reconcile().gone_studies == 1
    assert gone.SOPInstanceUID in hospital.notices("not in PACS")
    assert hospital.clinic.advice() == ["refer", "refer"]
    assert rows(context, instances)[1].path
    assert context.spool.path(rows(context, instances)[1].path).exists()


def test_refetching_finds_a_change_that_no_query_shows(hospital, orthanc):
    edited, _ = hospital.take(photo("R", 0.8), photo("L"))
    (found,) = orthanc.call("POST", "/tools/lookup", data=edited.SOPInstanceUID).json()
    orthanc.call("DELETE", f"/instances/{found['ID']}")
    orthanc.upload(changed(edited, AcquisitionDateTime="20240105113000"))
    assert hospital.reconcile().retrieved == 0
    assert hospital.reconcile(refetch=True).retrieved == 2
    assert sorted(each.acquired_at.hour for each in standing(hospital.clinic.context)) == [10, 11]
    assert hospital.clinic.advice() == ["refer"]


@pytest.mark.parametrize(("corrector", "owner"), [("ORTHANC", "FIRST"), ("CAMERA", "SECOND")])
def test_a_correction_is_undone_only_by_the_pacs_that_made_it(hospital, corrector, owner):
    (original,) = hospital.take(photo("R", 0.8, patient="FIRST"))
    receive(hospital.clinic.context, changed(original, PatientID="SECOND"), calling_ae_title=corrector)
    hospital.clinic.work()
    hospital.reconcile()
    assert [(visit.patient_id, visit.advice) for visit in hospital.clinic.visits()] == [(owner, "refer")]
    told = "\n".join(row.message for row in rows(hospital.clinic.context, notices))
    assert ("--reinstate" in told) == (owner == "SECOND")
    pages = [each for each in hospital.in_pacs().values() if is_page(each)]
    assert [each.PatientID for each in pages if each.SOPInstanceUID not in told] == [owner]


def test_releasing_the_hold_sends_what_waited(hospital, orthanc):
    def vcdr(*flags):
        data_dir = str(hospital.clinic.context.settings.data_dir)
        return CliRunner().invoke(app, ["reconcile", *flags, "--data-dir", data_dir]).exit_code

    assert vcdr("--hold") == 0
    hospital.clinic.send(photo("R", 0.8))
    assert vcdr("--release", "--refetch") != 0
    hospital.clinic.work()
    assert (orthanc.count(), bool(hospital.notices("deliveries held"))) == (0, True)
    assert vcdr("--release") == 0
    hospital.clinic.work()
    assert (orthanc.count(), hospital.notices("deliveries held")) == (5, "")


def test_an_erased_patient_is_not_fetched_until_an_administrator_says_so(hospital, orthanc):
    (mistyped,) = hospital.take(photo("R", 0.8, patient="TYPO"))
    hospital.clinic.send(changed(mistyped, PatientID="TEST-1"))
    orthanc.upload(photo("L", 0.8, day="20240110"))
    orthanc.upload(photo("L", 0.8, day="20240111", patient="OTHER"))
    erase(hospital.clinic.context, Target("TEST-1"), "admin")
    assert (hospital.backfill().erased, hospital.reconcile().erased) == (2, 2)
    assert [row.patient_id for row in rows(hospital.clinic.context, patients)] == ["OTHER"]
    assert hospital.backfill(include_erased=True).erased == 0
    assert {result.patient_id for result in standing(hospital.clinic.context)} == {"OTHER", "TEST-1", "TYPO"}
    assert hospital.backfill().erased == 0


def test_the_guides_commands_bring_a_restored_service_up_to_date(tmp_path, orthanc):
    sent, options = photograph(), {"pacs": orthanc.address, "env": {"VCDR_STUDY_QUIET_SECONDS": 0}}
    with Serve(tmp_path / "live", "--workers", 1, **options) as live:
        back_up(live.data_dir, tmp_path / "restored" / "data")
        orthanc.upload(sent)
        orthanc.know("VCDR", live.port)
        orthanc.call("POST", "/modalities/VCDR/store", json=orthanc.call("GET", "/instances").json())
        wait_until(lambda: orthanc.count() == 6, "the results")
    run_vcdr("reconcile", "--hold", "--data-dir", tmp_path / "restored" / "data")
    options["env"]["VCDR_PACS"] = orthanc.address
    with Serve(tmp_path / "restored", "--workers", 1, **options) as restored:
        orthanc.know("VCDR", restored.port)
        assert "6 new" in restored.run("reconcile", "--since", "2024-01-01", "--dry-run").stdout
        assert "5 need not be sent again" in restored.run("reconcile", "--since", "2024-01-01").stdout
        assert restored.run("jobs", "--json").stdout == ""
        assert [result["status"] for result in restored.results()].count("measured") == 1
    assert orthanc.count() == 6
