import importlib.metadata

import onnxruntime
import pytest

from tests.support.needs import need_module
from tests.support.process import free_port
from tests.support.service import run_vcdr
from vcdr_dicom.service.admin.doctor import examine
from vcdr_dicom.service.opening import open_context
from vcdr_dicom.settings import Settings
from vcdr_dicom.store import jobs


def failures(**settings):
    checks = [check for check in examine(Settings(**{"min_free_mb": 0} | settings)) if check.state == "failed"]
    assert all(check.mend for check in checks)
    return {check.name: f"{check.found} -> {check.mend}" for check in checks}


def test_a_sound_site_passes_every_check(tmp_path, postgres_url, redis, orthanc):
    settings = Settings(
        data_dir=tmp_path,
        database_url=postgres_url,
        broker_url=redis.url,
        destinations=[{"name": "one", "address": orthanc.address}, {"name": "two", "address": orthanc.dicomweb_url}],
    )
    open_context(settings, migrate=True).close()
    names = ["disk", "database", "schema", "queue", "holds", "broker", "models", "gpu", "listener"]
    assert [(check.name, check.state) for check in examine(settings)] == [
        (name, "ok") for name in [*names, "destination one", "destination two"]
    ]
    assert orthanc.count() == 0


def test_every_fault_is_reported_at_once_and_no_password_is_shown(tmp_path):
    need_module("psycopg")
    (tmp_path / "bad.pem").write_text("not a certificate")
    found = failures(
        data_dir=tmp_path,
        min_free_mb=10**12,
        database_url=f"postgresql://vcdr:hush@127.0.0.1:{free_port()}/vcdr",
        broker_url=f"redis://:hush@127.0.0.1:{free_port()}",
        analysis={"model_dir": tmp_path},
        tls={"certificate": tmp_path / "bad.pem"},
        pacs=f"PACS@127.0.0.1:{free_port()}",
    )
    assert list(found) == ["disk", "database", "broker", "models", "listener", "destination pacs"]
    assert "hush" not in str(found)


def test_a_missing_schema_is_named_and_left_missing(tmp_path, postgres):
    empty = postgres.new_database()
    for _ in range(2):
        assert "vcdr migrate" in failures(data_dir=tmp_path, database_url=empty)["schema"]


def test_a_damaged_database_and_a_data_dir_that_is_a_file_are_found(tmp_path):
    (tmp_path / "vcdr.sqlite").write_text("not a database, but long enough to be read as one" * 10)
    assert "not a database" in failures(data_dir=tmp_path)["database"]
    assert "cannot write" in failures(data_dir=tmp_path / "vcdr.sqlite")["disk"]


def test_work_that_nobody_takes_is_found(tmp_path):
    with open_context(Settings(data_dir=tmp_path)) as context, context.db.write() as conn:
        jobs.enqueue(conn, "report", "1", delay_seconds=-3600)
    assert "workers" in failures(data_dir=tmp_path)["queue"]


def test_cuda_that_cannot_be_had_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    assert "install.sh" in failures(data_dir=tmp_path, analysis={"device": "cuda"})["gpu"]


def test_both_runtimes_installed_together_are_found(tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.metadata, "distributions", lambda name: [name])
    assert "overwrite each other" in failures(data_dir=tmp_path)["gpu"]


@pytest.mark.parametrize(("with_dead_pacs", "status"), [(False, 0), (True, 1)])
def test_the_exit_status_tells_whether_anything_failed(tmp_path, with_dead_pacs, status):
    flags = ["--pacs", f"PACS@127.0.0.1:{free_port()}"] if with_dead_pacs else []
    done = run_vcdr("doctor", "--data-dir", tmp_path / "new", *flags, check=False)
    assert (done.returncode, "FAILED" in done.stdout) == (status, with_dead_pacs)
    assert not (tmp_path / "new").exists()
