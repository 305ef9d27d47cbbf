"""The photographs that version 0.2.0 stored become visits. clinic.py tells each patient's story."""

import json
from contextlib import closing

import pytest
from sqlalchemy import update

from tests.released.restore import DATABASES, restore
from tests.support.core import rows
from vcdr_dicom.service.admin.reanalysis import renew_outdated_reports
from vcdr_dicom.service.opening import open_context
from vcdr_dicom.service.runtime.steps import drain
from vcdr_dicom.service.visits.deciding import note_reported
from vcdr_dicom.service.visits.thresholds import apply_thresholds
from vcdr_dicom.settings import Settings
from vcdr_dicom.store.queries.filters import VisitFilters
from vcdr_dicom.store.queries.visits import find_visits
from vcdr_dicom.store.records.notices import open_notices
from vcdr_dicom.store.schema.columns import now
from vcdr_dicom.store.schema.core import jobs, notices

REFERRALS = {
    "REFERRED": ["Left eye: risk score 0.49", "Left eye: vCDR 0.46"],
    "REANALYSE": ["Left eye: risk score 0.49", "Left eye: vCDR 0.46"],
    "TWO-STUDIES": ["Asymmetry between the eyes: vCDRs differ by 0.36"],
    "ASYMMETRY": ["Asymmetry between the eyes: vCDRs differ by 0.23"],
    "NEW-VCDR": ["Left eye: vCDR 0.75", "Left eye: referred by grader"],
    "NEW-REFERRAL": ["Left eye: referred by grader"],
}
NO_REFERRALS = ["EYES", "MERGED", "TWO-VISITS", "TWO-VISITS"]
LACKING = {
    "Right": [
        *("RETAINED", "", "UNDATED", "HELD", "ACCEPTED", "RESTORED", "RESENT", "CORRECTED", "UID-REUSED"),
        *("WAITS-DELIVERY", "WAITS-REPORT"),
    ],
    "Left": ["HELD", "NEW-EYE"],
    "Right Left": ["DEFECTS", "REJECTED", "NEW-EYE-REJECTED", "BLINK-NEW-EYE", "REFUSED", "WARNED", "PUT-OFF"],
}
OUTDATED = {"TWO-STUDIES", "MERGED"}
"""Their eyes came in two studies, each of whose reports says INCOMPLETE."""


@pytest.fixture(scope="module", params=DATABASES)
def site(request, tmp_path_factory):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    site = restore(tmp_path_factory.mktemp("released"), url)
    site.run("migrate")
    return site


@pytest.fixture(scope="module")
def listed(site):
    return site.json("visits")


def patients(visits, advice):
    return sorted(visit["patient_id"] or "" for visit in visits if visit["advice"] == advice)


def test_every_visit_has_the_right_advice_and_reasons(listed):
    assert {visit["patient_id"]: visit["reasons"] for visit in listed if visit["advice"] == "refer"} == REFERRALS
    assert patients(listed, "no referral") == NO_REFERRALS
    assert patients(listed, "incomplete") == sorted(name for names in LACKING.values() for name in names)
    for eyes, names in LACKING.items():
        reasons = [f"{eye} eye: no measurement" for eye in eyes.split()]
        assert patients([visit for visit in listed if visit["reasons"] == reasons], "incomplete") == sorted(names)


def test_visits_have_their_dates_and_cautions(listed):
    dates = {(visit["patient_id"], visit["date"]) for visit in listed if visit["date"] != "2024-06-03"}
    assert dates == {("TWO-VISITS", "2023-05-01"), ("UNDATED", None)}
    cautioned = {"identity_in_doubt": ["HELD", "HELD"], "no_patient_id": [None], "undated": ["UNDATED"]}
    for code, names in cautioned.items():
        assert [visit["patient_id"] for visit in listed if code in visit["cautions"]] == names


def test_the_sql_view_agrees(site, listed):
    assert len(view := site.sql("SELECT * FROM current_visits")) == len(listed)
    assert {row["visit_id"]: row["advice"] for row in view} == {visit["id"]: visit["advice"] for visit in listed}


def test_one_notice_tells_of_the_outdated_reports(site):
    assert {visit["patient_id"] for visit in site.json("visits", "--only", "outdated")} == OUTDATED
    assert [notice["kind"] for notice in site.json("notices")].count("reports outdated") == 1


def opened(released, asymmetry=0.2):
    url = released.settings.get("VCDR_DATABASE_URL")
    settings = Settings(data_dir=released.data_dir, database_url=url, analysis={"asymmetry_threshold": asymmetry})
    return open_context(settings, migrate=True)


def test_the_notice_goes_with_the_last_outdated_report(released):
    def kinds():
        with context.db.read() as conn:
            return [notice.kind for notice in open_notices(conn)]

    with opened(released) as context:
        first, second = visits(context, only="outdated").values()
        for visit, expected in (first, 1), (second, 0):
            with context.db.write() as conn:
                note_reported(conn, visit.id, visit.advice, visit.advice)
            assert kinds().count("reports outdated") == expected
        with context.db.write() as conn:
            note_reported(conn, first.id, "incomplete", first.advice)
        assert kinds().count("reports outdated") == 1


def alter(released, *statements):
    with closing(released.connect()) as connection:
        for statement in statements:
            connection.execute(statement)
        connection.commit()


def key_of(patient):
    return f"(SELECT id FROM patients WHERE patient_id = '{patient}')"


def visits(context, **filters):
    with context.db.read() as conn:
        return {visit.patient_id: visit for visit in find_visits(conn, VisitFilters(**filters), None, 100).items}


def reported(released):
    """The patients of the PDFs made since the upgrade."""
    made = "SELECT patient_id FROM objects o JOIN patients p ON p.id = o.patient_key WHERE o.visit_id IS NOT NULL"
    return sorted(row["patient_id"] for row in released.sql(f"{made} AND o.kind = 'pdf'"))


@pytest.fixture
def quiet(released):
    """Without its waiting analyses, which test_upgrade.py follows."""
    alter(released, "DELETE FROM jobs WHERE kind = 'analyse'")
    return released


def test_outdated_reports_are_sent_when_asked_for_and_only_then(quiet):
    with opened(quiet) as context:
        apply_thresholds(context)
        drain(context)
        assert reported(quiet) == ["WAITS-REPORT"]
        measured = "SELECT instance_id FROM results WHERE superseded_by IS NULL AND vcdr IS NOT NULL"
        assert quiet.sql(f"{measured} EXCEPT SELECT instance_id FROM retinas") == [], "each has its retinal signature"
        assert renew_outdated_reports(context, "admin") == len(OUTDATED)
        drain(context)
        assert reported(quiet) == ["MERGED", "MERGED", "TWO-STUDIES", "TWO-STUDIES", "WAITS-REPORT"]
        assert visits(context, only="outdated") == {}


@pytest.mark.parametrize(
    ("command", "service", "advice", "outdated"),
    [(0.5, 0.2, "refer", OUTDATED), (0.2, 0.3, "no referral", OUTDATED | {"ASYMMETRY"})],
)
def test_the_services_thresholds_count_and_not_those_of_the_command_that_upgraded(
    quiet, command, service, advice, outdated
):
    opened(quiet, command).close()
    with opened(quiet, service) as context:
        apply_thresholds(context)
        drain(context)
        visit = visits(context)["ASYMMETRY"]
        assert (visit.advice, visit.decision.lifted) == (advice, ())
        assert set(visits(context, only="outdated")) == outdated
        assert len(rows(context, notices, notices.c.kind == "reports outdated")) == 1
    assert reported(quiet) == ["WAITS-REPORT"]


def test_a_waiting_report_goes_out_by_the_services_thresholds(quiet):
    [pair] = quiet.sql(f"SELECT DISTINCT study_uid, patient_key FROM results WHERE patient_key = {key_of('ASYMMETRY')}")
    payload = json.dumps(pair | {"quiet_until": "2024-07-05T06:00:00+00:00"})
    alter(quiet, f"UPDATE jobs SET payload = '{payload}' WHERE kind = 'report'")
    opened(quiet, 0.5).close()
    with opened(quiet) as context:
        for _ in range(2):
            drain(context)
            with context.db.write() as conn:
                conn.execute(update(jobs).values(due_at=now()))
        assert visits(context)["ASYMMETRY"].reported_advice == "refer"
    assert reported(quiet) == ["ASYMMETRY"]


def test_a_reviewers_referral_that_a_corrected_header_undid_returns(quiet):
    alter(
        quiet,
        "INSERT INTO reviews (result_id, reviewer, verdict, eye, vcdr, refer, comment, created_at) "
        "SELECT id, 'grader', 'corrected', eye, 0.8, TRUE, '', created_at FROM results "
        f"WHERE patient_key = {key_of('MISTYPED')}",
    )
    with opened(quiet) as context:
        visit = visits(context, only="outdated")["CORRECTED"]
        assert list(visit.decision.reason_texts) == ["Left eye: referred by grader"]
        renew_outdated_reports(context, "admin")
        drain(context)
        assert visits(context)["CORRECTED"].reported_advice == "refer"


def test_a_report_whose_file_is_lost_does_not_stop_the_upgrade(quiet):
    for row in quiet.sql(f"SELECT path FROM objects WHERE kind = 'pdf' AND patient_key = {key_of('REFERRED')}"):
        next(quiet.data_dir.rglob(row["path"].rpartition("/")[2])).unlink()
    with opened(quiet) as context:
        assert set(visits(context, only="outdated")) == OUTDATED | {"REFERRED"}
