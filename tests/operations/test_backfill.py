from datetime import date

import pytest
from sqlalchemy import select

from tests.support.core import open_migrated
from tests.support.datasets import oct_volume, photograph, retina, to_bytes
from tests.support.process import free_port
from tests.support.service import run_vcdr
from tests.support.waiting import wait_until
from vcdr_dicom.dicom.write.objects import item
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.network.dimse.listener import Listener
from vcdr_dicom.network.dimse.query import Archive, QueryFailed
from vcdr_dicom.network.search import Search, find_studies
from vcdr_dicom.service.admin import backfill
from vcdr_dicom.service.admin.backfill import Backfill, choose_source
from vcdr_dicom.service.pipeline.intake import Intake
from vcdr_dicom.settings import Settings
from vcdr_dicom.store.jobs import Priority
from vcdr_dicom.store.schema.core import instances, jobs

YEAR_2024 = Search(since=date(2024, 1, 1), until=date(2024, 12, 31))


def archive(orthanc, dataset=None, **attributes):
    dataset = dataset or photograph(retina(64), **attributes)
    orthanc.call("POST", "/instances", data=to_bytes(dataset))
    return dataset.SOPInstanceUID


@pytest.fixture
def context(tmp_path, orthanc):
    with open_migrated(Settings(data_dir=tmp_path, port=0, pacs=orthanc.address, min_free_mb=0)) as opened:
        yield opened


@pytest.fixture
def arrivals(context, orthanc):
    """A listener without workers, so that the jobs stay to be looked at."""
    seen, intake = [], Intake(context)
    with Listener(context.settings, context.spool.incoming, lambda new: (seen.append(new), intake.receive(new))) as up:
        orthanc.know("VCDR", up.port)
        yield seen


def run(context, search, show=lambda _: None, **options):
    return Backfill(context, choose_source(context.settings, None), show).run(search, "test", **options)


def uids(arrivals):
    return sorted(arrival.sop_instance_uid for arrival in arrivals)


def test_only_useful_objects_of_eye_studies_in_the_span_come_and_wait_behind_live_work(context, orthanc, arrivals):
    wanted = [archive(orthanc, StudyDate=day, StudyInstanceUID=f"1.2.{day}") for day in ("20240101", "20241231")]
    archive(orthanc, StudyDate="20231231")
    archive(orthanc, StudyDate="20240301", Modality="CT")
    archive(orthanc, oct_volume(StudyDate="20240101", StudyInstanceUID="1.2.20240101"))
    assert run(context, YEAR_2024, dry_run=True).wanted == 2
    assert not arrivals
    assert run(context, YEAR_2024).retrieved == 2
    assert uids(arrivals) == sorted(wanted)
    assert all(arrival.retrieved for arrival in arrivals)
    with context.db.read() as conn:
        assert conn.scalars(select(jobs.c.priority)).all() == [Priority.BACKFILL] * 2


@pytest.mark.parametrize("patient_id", ["007", "0*", "Ü-1"])
def test_a_patient_id_matches_only_itself(context, orthanc, arrivals, patient_id):
    stored = {name: archive(orthanc, PatientID=name) for name in ("007", "0070", "0*", "Ü-1")}
    run(context, Search(patient_ids=(patient_id,)))
    assert uids(arrivals) == [stored[patient_id]]


def test_an_interrupted_run_resumes_and_fetches_nothing_twice(context, orthanc, arrivals):
    stored = [archive(orthanc, StudyDate=f"20240{month}01") for month in (1, 4, 7)]

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(context, YEAR_2024, interrupt)
    assert uids(arrivals) == stored[:1]
    tally = run(context, YEAR_2024)
    assert (tally.known, tally.retrieved) == (1, 2)
    assert uids(arrivals) == sorted(stored)


def test_retrieval_pauses_while_the_workers_are_behind(context, orthanc, arrivals, monkeypatch):
    monkeypatch.setattr(backfill, "MAX_BACKLOG", 1)
    archive(orthanc), archive(orthanc)
    held_at = []

    def work_off(tally):
        if tally.is_waiting:
            held_at.append(len(arrivals))
            with context.db.write() as conn:
                conn.execute(jobs.delete())

    assert run(context, YEAR_2024, work_off).retrieved == 2
    assert held_at == [1]


def test_objects_that_went_to_another_service_are_not_counted_as_retrieved(context, orthanc):
    archive(orthanc)
    with Listener(context.settings, context.spool.incoming, lambda _: None) as other:
        orthanc.know("VCDR", other.port)
        tally = run(context, YEAR_2024)
    assert (tally.retrieved, tally.failed_studies) == (0, 1)
    assert "did not reach this database" in tally.last_failure


def test_with_the_service_down_the_command_fails_and_says_what_to_check(context, orthanc):
    archive(orthanc)
    orthanc.know("VCDR", free_port())
    flags = ["--data-dir", context.settings.data_dir, "--from", orthanc.address, "--patient", "TEST-1"]
    done = run_vcdr("backfill", *flags, check=False)
    assert done.returncode == 1
    assert "service is running" in done.stderr
    with context.db.read() as conn:
        assert not conn.execute(select(instances)).all()


def test_past_photographs_are_analysed_and_our_own_results_are_not_fetched_back(serve, orthanc):
    archive(orthanc, photograph())
    orthanc.know("VCDR", serve.port)
    command = ["backfill", "--since", "2024-01-01", "--until", "20240131", "--from", orthanc.address]
    assert "1 retrieved" in serve.run(*command).stdout
    wait_until(lambda: orthanc.count() == 4, "the SEG, the SR and the picture")
    assert "0 new" in serve.run(*command).stdout
    assert [result["status"] for result in serve.results()] == ["measured"]


@pytest.mark.parametrize("refuses", [False, True])
def test_a_pacs_that_caps_its_answers_still_yields_every_study(refuses):
    days = [f"202401{day:02}" for day in range(1, 32) for _ in range(9)]
    studies = [item(StudyInstanceUID=f"1.{n}", StudyDate=day) for n, day in enumerate(days)]

    class Capped:
        def find(self, _, keys):
            first, last = keys["StudyDate"].split("-")
            matches = [study for study in studies if first <= study.StudyDate <= last]
            if refuses and len(matches) > 100:
                raise QueryFailed
            return matches[:100]

    assert len(list(find_studies(Capped(), YEAR_2024))) == len(studies)


@pytest.mark.parametrize(
    "search",
    [{}, {"patient_ids": ("",)}, {"patient_ids": ("A\\B",)}, {"since": date(2024, 2, 1), "until": date(2024, 1, 1)}],
)
def test_a_search_that_would_match_everyone_or_nobody_is_refused(search):
    with pytest.raises(VcdrError):
        Search(**search)


def test_among_several_destinations_the_source_must_be_named():
    settings = Settings(pacs="A@127.0.0.1:1", destinations=[{"name": "old", "address": "B@127.0.0.1:2"}])
    assert choose_source(settings, "old").address == "B@127.0.0.1:2"
    with pytest.raises(VcdrError, match="or as pacs, or as old"):
        choose_source(settings, None)


def test_no_match_is_dropped_when_queries_follow_each_other_closely(context, orthanc):
    archive(orthanc)
    orthanc.know("VCDR", free_port())
    with Archive(choose_source(context.settings, None), "VCDR") as pacs:
        assert [len(pacs.find("STUDY", {"PatientID": "TEST-1"})) for _ in range(200)] == [1] * 200
