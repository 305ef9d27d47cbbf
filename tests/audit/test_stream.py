"""Audit events as a security monitor gets them."""

import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.clinic import Clinic, photo
from tests.support.core import rows
from tests.support.datasets import cut_short, save
from tests.support.service import Serve
from tests.support.waiting import wait_until
from tests.support.web import Browser, add_token, add_user, sign
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.service.admin import doctor
from vcdr_dicom.settings import Settings, load_settings
from vcdr_dicom.store import audit
from vcdr_dicom.store.audit_stream import FIELDS
from vcdr_dicom.store.database import Database
from vcdr_dicom.store.queries.sentences import WORDING
from vcdr_dicom.store.schema import core
from vcdr_dicom.web.app import create_app

HEAD = ["event", "id", "timestamp", "level", "action", "actor"]


@pytest.fixture
def tmp_path():
    """CI's own is in /dev/shm, and the setting refuses any path in /dev."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


def parsed(text):
    return [json.loads(line) for line in text.splitlines()]


def test_a_clinics_day_is_in_the_stream_once_and_names_no_patient(tmp_path):
    stream = tmp_path / "audit.jsonl"
    with Clinic(tmp_path, audit_stream=stream) as clinic:
        [sent] = clinic.send(photo("R", 0.8, patient="SECRET-1", PatientName="Secret^Name", AccessionNumber="SECRET"))
        add_user(clinic.context, "lee", "reviewer")
        browser = Browser(create_app(clinic.context))
        browser.log_in("Secret^Name")
        browser.log_in("lee")
        browser.get("/?search=secret&since=2001-02-03")
        browser.get("/audit?patient=SECRET-1")
        browser.get(f"/api/results.csv?study={sent.StudyInstanceUID}", headers=add_token(clinic.context, "lee"))
        clinic.review(sent, "corrected", "lee", vcdr=0.777, comment="Secret's notch")
        sign(browser, clinic.visits()[0].id, "agree", "Secret's rim")
        browser.submit("/logout")
        stored = rows(clinic.context, core.audit)
    text, events = stream.read_text(), parsed(stream.read_text())
    assert [(each["id"], each["action"], each["actor"]) for each in events] == [
        (each.id, each.action, each.actor) for each in stored
    ]
    assert [word for word in ("secret", "2001-02-03", "0.777", sent.StudyInstanceUID) if word in text.lower()] == []
    assert {(*list(each)[:6], each["event"]) for each in events} == {(*HEAD, "audit")}
    assert [list(each.values())[3:5] + list(each.items())[6:] for each in events if each["actor"] == "lee"] == [
        ["info", "login", ("address", "127.0.0.1"), ("method", "password")],
        ["info", "viewed", ("what", "visits"), ("via", "web"), ("filters", ["search", "since"])],
        [
            *("warning", "refused", ("address", "127.0.0.1"), ("request", "GET /audit"), ("reason", "wrong role")),
            *(("needs", "admin"), ("throttled", False)),
        ],
        ["info", "exported", ("what", "results"), ("via", "api"), ("filters", ["study"])],
        ["info", "reviewed"],
        ["info", "viewed", ("what", "visit"), ("via", "web")],
        ["info", "signed"],
        ["info", "logout"],
    ]
    assert FIELDS.keys() <= WORDING.keys()


def test_an_event_leaves_only_once_it_is_committed(tmp_path, database_url):
    stream = tmp_path / "audit.jsonl"
    stream.touch()
    db = Database(Settings(data_dir=tmp_path, database_url=database_url, audit_stream=stream))
    db.migrate()

    def act(number):
        with db.write() as conn:
            audit.record(conn, "logout", str(number))
            assert f'"{number}"' not in stream.read_text()
            if number % 2:
                raise VcdrError("undone")

    with ThreadPoolExecutor(4) as pool:
        faults = [str(done.exception()) for done in [pool.submit(act, number) for number in range(20)]]
    db.close()
    assert faults == ["None", "undone"] * 10
    assert sorted(int(each["actor"]) for each in parsed(stream.read_text())) == list(range(0, 20, 2))


def test_the_file_can_be_rotated_and_a_fault_of_it_loses_nothing(tmp_path, capfd):
    stream = tmp_path / "log" / "audit.jsonl"
    with Clinic(tmp_path, audit_stream=stream) as clinic:
        capfd.readouterr()
        add_user(clinic.context, "viewer")
        fault, event = parsed(capfd.readouterr().err)
        assert (fault["event"], event["user"]) == ("audit.stream_failed", "viewer")
        assert doctor._audit_stream(stream).state == "failed"
        stream.parent.mkdir()
        assert doctor._audit_stream(stream).state == "ok"
        add_user(clinic.context, "reviewer")
        rotated = stream.rename(stream.with_suffix(".1"))
        add_user(clinic.context, "admin")
    assert [each["user"] for path in (rotated, stream) for each in parsed(path.read_text())] == ["reviewer", "admin"]


def test_it_is_off_until_set_and_never_standard_output(tmp_path, capfd):
    with Clinic(tmp_path) as clinic:
        add_user(clinic.context, "viewer")
    assert "user_added" not in "".join(capfd.readouterr())
    for place in ("stdout", "/dev/stdout", "audit.jsonl", True):
        with pytest.raises(VcdrError, match=r"audit_stream: .*full path"):
            load_settings(audit_stream=place)


def test_the_service_its_workers_and_commands_each_write_their_own(tmp_path):
    settings = {"VCDR_AUDIT_STREAM": "stderr", "VCDR_LOG_LEVEL": "error", "VCDR_LOG_FORMAT": "text"}
    with Serve(tmp_path / "serve", env=settings) as serve:
        serve.send(save(cut_short(), tmp_path / "bad.dcm"))
        wait_until(lambda: '"analysed"' in serve.log(), "the worker's event")
        serve.stop()
        listed = serve.run("audit", "--json")
    streamed = [line for line in (serve.log() + listed.stderr).splitlines() if line.startswith('{"event": "audit"')]
    events = sorted((each["id"], each["action"]) for each in map(json.loads, streamed))
    assert events == sorted((each["id"], each["action"]) for each in parsed(listed.stdout))
    assert {"received", "analysed", "exported"} <= {action for _, action in events}
    assert '"event"' not in listed.stdout
