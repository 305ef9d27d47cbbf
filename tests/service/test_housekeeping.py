"""Retention, reanalysis and erasure."""

import os
import threading
from datetime import timedelta

import pytest
from sqlalchemy import delete, insert, update

from tests.support.core import deliver, ingest, open_core, receive, rows, spooled, standing
from tests.support.datasets import photograph, to_bytes
from tests.support.process import free_port
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.service.admin import reanalysis, retention
from vcdr_dicom.service.admin.erasure.purge import erase
from vcdr_dicom.service.admin.erasure.scope import Target
from vcdr_dicom.service.results.pictures import crop_of
from vcdr_dicom.service.runtime.steps import drain
from vcdr_dicom.store.records.instances import header_of
from vcdr_dicom.store.schema.columns import now
from vcdr_dicom.store.schema.core import audit, deliveries, instances, jobs, objects, patients, results

STRICTER = {"vcdr_threshold": 0.2}


def kept(context):
    return [bool(row.path) for row in rows(context, instances)]


def test_retention_waits_for_work_and_deliveries_and_keeps_the_crop(tmp_path, orthanc, database_url):
    settings = {"retention_days": 0, "database_url": database_url}
    with open_core(tmp_path, pacs=orthanc.address, **settings) as context:
        receive(context, photograph())
        for step in (lambda: None, lambda: drain(context), lambda: deliver(context), lambda: make_report(context)):
            step()
            retention.remove_expired(context)
            assert kept(context) == [True]
        deliver(context)
        retention.remove_expired(context)

        (result,) = standing(context)
        assert kept(context) == [False]
        assert spooled(context) == {
            result.crop_path,
            *(row.path for row in rows(context, objects, objects.c.kind.in_(["sr", "pdf"]))),
        }
        assert crop_of(context, result).pixels.mean() > 50
        with context.db.read() as conn:
            assert header_of(conn, result.instance_id).patient_id == "TEST-1"


def make_report(context):
    with context.db.write() as conn:
        conn.execute(update(jobs).values(due_at=now()))
    drain(context)


@pytest.mark.parametrize(("days", "expected"), [(None, [True, True]), (30, [False, True])])
def test_retention_takes_only_what_is_old_and_only_when_set(tmp_path, days, expected):
    with open_core(tmp_path, retention_days=days) as context:
        ingest(context, b"old", b"new")
        with context.db.write() as conn:
            conn.execute(update(instances).filter_by(id=1).values(received_at=now() - timedelta(days=31)))
        retention.remove_expired(context)
        assert kept(context) == expected


def test_only_old_strays_of_this_database_are_moved_aside(tmp_path):
    with open_core(tmp_path) as context:
        with context.db.write() as conn:
            conn.execute(insert(audit).values(at=now() - timedelta(days=10), action="a", actor="a", detail={}))
        receive(context, b"known")
        known = rows(context, instances)[0].path
        fresh, stray, foreign = (context.spool.write(b"%d" % n) for n in range(3))
        for name, days in ((known, 5), (stray, 5), (foreign, 20)):
            os.utime(context.spool.path(name), 2 * ((now() - timedelta(days=days)).timestamp(),))
        retention.clear_strays(context, threading.Event())
        assert spooled(context) == {known, fresh, foreign}
        assert [file.read_bytes() for file in context.spool.strays.iterdir()] == [b"1"]
        assert not context.spool.strays.stat().st_mode & 0o007


def test_reanalysis_supersedes_keeps_the_old_and_spares_reviews(tmp_path, database_url):
    settings = {"database_url": database_url, "pacs": f"PACS@127.0.0.1:{free_port()}"}
    with open_core(tmp_path, **settings) as context:
        ingest(context, photograph(), photograph(), photograph(PatientID="TEST-2"))
        with context.db.write() as conn:
            conn.execute(update(results).filter_by(id=2).values(verdict="corrected"))
        assert reanalysis.reanalyse(context, reanalysis.Selection(), "admin") == reanalysis.ReanalysisTally(0, 2, 1, 0)
    with open_core(tmp_path, analysis=STRICTER, **settings) as context:
        for patient_id, send, expected in (("TEST-1", False, 9), ("TEST-2", True, 12)):
            assert reanalysis.reanalyse(context, reanalysis.Selection(patient_id), "admin", send=send).queued == 1
            drain(context)
            assert len(rows(context, deliveries)) == expected
        first, reviewed, _, again, _ = rows(context, results)
        assert (first.superseded_by, reviewed.superseded_by) == (again.id, None)
        assert (again.vcdr, again.refer) == (first.vcdr, True)
        assert len({row.sop_instance_uid for row in rows(context, objects)}) == 15


def test_purge_never_guesses_between_people(tmp_path):
    with open_core(tmp_path) as context:
        ingest(context, *(photograph(IssuerOfPatientID=issuer) for issuer in "AB"))
        ingest(context, photograph(PatientID="", StudyInstanceUID="1.2"))
        with pytest.raises(VcdrError, match="several patients"):
            erase(context, Target("TEST-1"), "admin")
        with pytest.raises(VcdrError, match="nothing is stored"):
            erase(context, Target("TEST"), "admin")
        erase(context, Target("TEST-1", issuer="B"), "admin")
        erase(context, Target(study_uid="1.2"), "admin")
        assert [row.issuer for row in rows(context, patients)] == ["A"]
        assert len(rows(context, instances)) == 1


def test_purge_reaches_a_file_whose_job_was_given_up(tmp_path):
    with open_core(tmp_path) as context:
        receive(context, photograph(), photograph(PatientID="TEST-2"))
        with context.db.write() as conn:
            conn.execute(delete(jobs))
        assert erase(context, Target("TEST-1"), "admin").scope.instance_ids == {1}
        assert spooled(context) == {rows(context, instances)[0].path}


@pytest.mark.parametrize("has_record", [True, False])
def test_purge_reaches_the_patients_strays_and_no_other_patients(tmp_path, has_record):
    senders = [{"ae_title": "CAMERA", "address": "127.0.0.1", "issuer": "NORTH"}]
    with open_core(tmp_path, allowed_senders=senders) as context:
        ingest(context, *[photograph()] * has_record, issuer="NORTH")
        spool, own = context.spool, to_bytes(photograph())
        others = [to_bytes(photograph(**other)) for other in ({"PatientID": "TEST-2"}, {"IssuerOfPatientID": "SOUTH"})]
        for number, content in enumerate([own, *others]):
            spool.write(content)
            (spool.strays / f"{number}.dcm").write_bytes(content)
        (spool.strays / "crop.jpg").write_bytes(b"crop")
        (spool.incoming / "half.part").write_bytes(own[: len(own) // 2])

        assert len(erase(context, Target("TEST-1", issuer="NORTH"), "admin").scope.strays) == 3
        folders = (spool.root, spool.strays, spool.incoming)
        left = [file.read_bytes() for folder in folders for file in folder.rglob("*") if file.is_file()]
        assert sorted(left) == sorted(2 * others)
