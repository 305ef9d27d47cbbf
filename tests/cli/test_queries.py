"""`vcdr results`, `audit`, `trace`, `export`, `user` and `token`."""

import csv
import io
import json

import pytest
from typer.testing import CliRunner

from tests.support import oct
from tests.support.core import ingest, open_core, rows
from tests.support.datasets import blink, photograph
from tests.support.findings import findings
from tests.support.web import PASSWORD
from vcdr_dicom.cli.main import app
from vcdr_dicom.cli.output import print_rows
from vcdr_dicom.clinical.oct.exam import MEAN
from vcdr_dicom.store.accounts import logins, tokens
from vcdr_dicom.store.schema.core import audit

KEYS = ("status", "reason", "eye", "vcdr", "risk", "refer", "disc_x", "disc_y", "disc_height_px")


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    with open_core(tmp_path_factory.mktemp("commands"), pacs="PACS@127.0.0.1:1") as context:
        first = photograph(SOPInstanceUID="2.25.777", AccessionNumber="ACC-7", StudyDate="20240101")
        formula = blink(PatientID="007", PatientName="=1+1[red]x", StudyDate="20240202")
        exam = oct.structured_report(oct.groups({"L": {MEAN: 77}}))
        ingest(context, first, formula, photograph(StudyDate="20240301"), exam)
        yield context


@pytest.fixture
def vcdr(context):
    def run(*arguments, fails=False, **options):
        done = CliRunner().invoke(app, [*map(str, arguments), "--data-dir", str(context.settings.data_dir)], **options)
        assert bool(done.exit_code) == fails, (done.output, done.exception)
        return str(done.exception) if fails else done.stdout

    return run


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


def test_results_print_the_promised_keys_with_null_for_no_value(vcdr):
    [measured] = lines(vcdr("results", "--json", "--accession", "ACC-7"))
    assert (measured["sop_instance_uid"], measured["patient_id"], measured["eye"]) == ("2.25.777", "TEST-1", "L")
    assert [key for key in KEYS if measured[key] is None] == ["reason"]
    assert isinstance(measured["refer"], bool)
    [ungradable] = lines(vcdr("results", "--json", "--date", "2024-02-02"))
    assert (ungradable["patient_id"], ungradable["status"]) == ("007", "ungradable")
    assert {ungradable[key] for key in KEYS[3:]} == {None}


def test_a_stored_result_has_every_key_of_an_analysis_and_new_columns_come_last(vcdr):
    [measured] = lines(vcdr("results", "--json", "--accession", "ACC-7"))
    assert findings().summary().keys() <= measured.keys()
    assert (list(measured)[-4:], measured["turned_deg"]) == (["notice", "visit_id", "advice", "turned_deg"], 0)


def test_a_name_stays_text_in_a_table_and_in_csv(vcdr, capsys):
    assert "=1+1[red]x" in vcdr("results", "--outcome", "ungradable")
    [row] = csv.DictReader(io.StringIO(vcdr("results", "--csv", "--patient", "007")))
    assert (row["patient_name"], row["vcdr"]) == ("'=1+1[red]x", "")
    print_rows(["name"], [["\x1b[2J\n\N{RIGHT-TO-LEFT OVERRIDE}"]])
    assert r"\x1b[2J\n\u202e" in capsys.readouterr().out


def test_a_wrong_filter_is_named(vcdr):
    assert "since: write the date as YYYY-MM-DD" in vcdr("results", "--since", "01/02/2024", fails=True)
    assert "status: Input should be 'measured'" in vcdr("audit", "--status", "fine", fails=True)


def test_reading_by_command_is_audited_under_the_patient(vcdr):
    vcdr("results", "--patient", "007")
    vcdr("results", "--patient", "007", "--csv")
    events = lines(vcdr("audit", "--patient", "007", "--json"))
    assert [(event["action"], event["detail"]["what"]) for event in events[:3]] == [
        ("exported", "audit"),
        ("exported", "results"),
        ("viewed", "results"),
    ]
    assert events[0]["actor"].startswith("cli:")
    assert (events[-1]["action"], events[-1]["actor"], events[-1]["patient_id"]) == ("received", "CAMERA", "007")
    assert "CAMERA" in vcdr("audit", "--action", "received")


def test_listing_a_patients_oct_exams_is_audited_under_the_patient(vcdr):
    assert "77" in vcdr("rnfl", "list", "--patient", "TEST-1")
    events = lines(vcdr("audit", "--patient", "TEST-1", "--action", "viewed", "--json"))
    assert events[0]["detail"]["what"] == "rnfl"


def test_an_image_is_traced_from_arrival_to_delivery(vcdr):
    traced = json.loads(vcdr("trace", "2.25.777", "--json"))
    assert traced["arrivals"][0]["sender_ae"] == "CAMERA"
    assert [event["action"] for event in traced["events"]][:2] == ["received", "analysed"]
    assert {(sent["kind"], sent["destination"]) for sent in traced["deliveries"]} == {
        (kind, "pacs") for kind in ("seg", "sr", "picture")
    }
    assert all(heading in vcdr("trace", "2.25.777") for heading in ("ARRIVALS", "RESULTS", "DELIVERIES", "EVENTS"))
    assert "no image" in vcdr("trace", "2.25.778", fails=True)


def test_the_research_export_keeps_intervals_and_names_nobody(vcdr, context, tmp_path):
    output = vcdr("export")
    assert not [word for word in ("TEST-1", "Patient", "ACC-7", "2.25.777", "2024-", "1960-") if word in output]
    other, later, first = csv.DictReader(io.StringIO(output))
    assert later["subject"] == first["subject"] != other["subject"]
    assert (first["day"], later["day"], later["age_years"]) == ("0", "60", "64")
    assert (later[MEAN], later["rnfl_days_later"], other[MEAN]) == ("77.0", "3", "")
    assert rows(context, audit)[-1].detail["what"] == "research"

    assert first["subject"] not in vcdr("export")
    key = tmp_path / "key"
    assert vcdr("export", "--key-file", key) == vcdr("export", "--key-file", key)
    assert key.stat().st_mode & 0o077 == 0
    assert len(lines(vcdr("export", "--json", "--status", "measured"))) == 2


def test_users_and_tokens_are_made_changed_and_ended(vcdr, context):
    assert "12 to 256" in vcdr("user", "add", "reader", input="short\n", fails=True)
    for name in ("system", "cli:root", "a b"):
        assert "a user's name" in vcdr("user", "add", name, input=PASSWORD, fails=True)
    vcdr("user", "add", "Reader", "--role", "reviewer", input=f"{PASSWORD}\r\n")
    assert "exists already" in vcdr("user", "add", "reader", input=PASSWORD, fails=True)
    assert logins.log_in(context.db, "reader", PASSWORD, "here")
    vcdr("user", "change", "reader", "--password", "--role", "admin", input="another long password\n")
    assert not logins.log_in(context.db, "reader", PASSWORD, "here")
    assert "admin" in vcdr("user", "list")

    secret = vcdr("token", "add", "reader", "--label", "dashboard").strip()
    assert ("dashboard" in vcdr("token", "list"), secret in vcdr("token", "list")) == (True, False)
    with context.db.read() as conn:
        assert tokens.token_user(conn, secret).role == "admin"
        vcdr("token", "revoke", 1)
        assert tokens.token_user(conn, secret) is None
    assert "argon" not in str(rows(context, audit))
