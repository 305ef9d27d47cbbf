"""The vessels say whose eye it is."""

import json

import pytest
from sqlalchemy import delete

from tests.released.restore import restore
from tests.support import datasets
from tests.support.clinic import photo, scan
from tests.support.core import changed, ingest, open_core, spooled
from tests.support.corrections import administer, modified, notice_kinds, notices, trend
from tests.support.pacs_reports import is_page, newest, page_text
from tests.support.retinas import another_retina
from vcdr_dicom.service.identity.retinas import confirm_retinas
from vcdr_dicom.service.identity.undo import undo_change
from vcdr_dicom.store.queries.filters import VisitFilters
from vcdr_dicom.store.queries.visits import find_visits
from vcdr_dicom.store.schema.identity import retinas

DAYS = ["20230105", "20240105", "20250105"]


def doubted(clinic, code="other_retina"):
    return [code in visit.decision.caution_codes for visit in clinic.visits()]


@pytest.mark.parametrize("order", [1, -1])
def test_no_trend_or_change_crosses_a_mismatch_until_it_is_settled(clinic, order):
    for day, vcdr, retina in list(zip(DAYS, (0.3, 0.5, 0.35), (1, 2, 1), strict=True))[::order]:
        clinic.send(photo("L", vcdr, day=day, retina=retina))

    def state():
        return doubted(clinic), notice_kinds(clinic), clinic.advice()[1], [trend(each) for each in clinic.visits()]

    in_doubt = ([False, True, False], ["other retina"], "incomplete", [[], [], [0.3, 0.35]])
    assert state() == in_doubt
    change = administer(clinic, confirm_retinas, clinic.visits()[1].id)
    assert state() == ([False] * 3, [], "refer", [[], [0.3, 0.5], [0.3, 0.5, 0.35]])
    administer(clinic, undo_change, change.id)
    # The rise has referred, and doubt lifts no referral.
    assert state() == (*in_doubt[:2], "refer", in_doubt[3])


def test_moving_the_stranger_away_ends_the_doubt(clinic):
    stranger, *_ = clinic.send(*(photo("L", day=day, retina=n) for day, n in zip(DAYS, (2, 1, 1), strict=True)))
    assert doubted(clinic) == [False, True, True]
    clinic.send(changed(stranger, PatientID="P2"))
    assert (any(doubted(clinic)), notices(clinic, "other retina"), trend(clinic.visits()[-1])) == (
        False,
        [],
        [0.4, 0.4],
    )


def test_one_confirmation_settles_the_later_visits_of_that_retina(clinic):
    clinic.send(*(photo("L", day=day, retina=n) for day, n in zip(DAYS, (2, 1, 1), strict=True)))
    administer(clinic, confirm_retinas, clinic.visits()[1].id)
    assert (any(doubted(clinic)), trend(clinic.visits()[-1])) == (False, [0.4] * 3)


def test_a_strangers_other_eye_is_in_no_trend_until_a_later_visit_confirms_it(clinic):
    clinic.send(photo("L", day=DAYS[0], retina=1), photo("L", day=DAYS[1], retina=2))
    clinic.send(photo("R", 0.2, day=DAYS[1], retina=2), photo("R", 0.5, day=DAYS[2]))
    assert (trend(clinic.visits()[-1], "R"), clinic.advice()[-1]) == ([], "incomplete")
    clinic.send(photo("R", 0.5, quality=95, day=DAYS[2], retina=2))
    assert (trend(clinic.visits()[-1], "R"), clinic.advice()[-1]) == ([0.2, 0.5], "refer")


def test_a_photograph_that_disputes_its_header_is_matched_too(tmp_path):
    eyes = {"left": datasets.retina(), "right": another_retina(0)[:, ::-1], "stranger's": another_retina(3)[:, ::-1]}
    taken = {
        "STRANGER": [(0, "L", "left"), (0, "R", "right"), (1, "L", "stranger's")],
        "OTHER EYE UNSEEN": [(0, "L", "left"), (1, "L", "stranger's")],
        "SLIP": [(0, "L", "left"), (0, "R", "right"), (1, "L", "right")],
        "SLIP AT FIRST VISIT": [(0, "L", "left"), (0, "L", "right")],
    }
    with open_core(tmp_path) as context:
        for patient, shots in taken.items():
            for day, stated, shown in shots:
                pixels = datasets.distinct(eyes[shown])
                ingest(context, datasets.photograph(pixels, eye=stated, PatientID=patient, StudyDate=DAYS[day]))
        assert cautioned(context, "eye_unknown") == sorted(taken)
        assert cautioned(context, "other_retina") == ["OTHER EYE UNSEEN", "STRANGER"]


def test_a_mismatch_hides_no_referral(clinic):
    clinic.send(photo("L", 0.8, quality=60, retina=1, patient="SHARPER"), photo("L", retina=2, patient="SHARPER"))
    clinic.send(photo("L", day=DAYS[0], retina=1, patient="OCT"), photo("L", retina=2, patient="OCT"))
    clinic.send(scan("L", 58, patient="OCT"))
    clinic.send(photo("L", 0.3, patient="RISE"), photo("L", 0.5, day=DAYS[2], retina=1, patient="RISE"))
    clinic.send(photo("L", 0.5, day=DAYS[0], retina=2, patient="RISE"))
    for patient, reason in (("SHARPER", "vcdr"), ("OCT", "thin_rnfl"), ("RISE", "vcdr_rise")):
        decision = clinic.visits(patient)[-1].decision
        assert ([each.code for each in decision.reasons], "other_retina" in decision.caution_codes) == ([reason], True)


def test_the_report_warns_and_shows_nothing_of_the_other_retina(sending, orthanc):
    sending.send(photo("R", 0.23, day=DAYS[0]), photo("L", 0.21, day=DAYS[0], retina=1))
    later = sending.send(photo("R", 0.31), photo("L", 0.31, retina=2))
    text = page_text(newest(orthanc.instances(), later[0], is_page))
    assert "vessels differ" in text
    assert not [each for each in ("2023", "0.23", "0.21") if each in text]


@pytest.mark.parametrize("same_file", [False, True])
def test_one_eye_sent_as_both_gives_no_all_clear(clinic, same_file):
    left = photo("L", retina=1)
    again = left if same_file else photo("L", retina=1)
    clinic.send(left, *modified(again, ImageLaterality="R", AcquisitionDateTime="20240105101600"))
    assert (clinic.advice(), doubted(clinic, "one_eye_twice")) == (["incomplete"], [True])
    assert "other retina" in notice_kinds(clinic)
    administer(clinic, confirm_retinas, clinic.visits()[0].id)
    assert (clinic.advice(), notices(clinic, "other retina")) == (["no referral"], [])


def test_an_earlier_visit_tells_which_eye_was_sent_twice_and_it_still_refers(clinic):
    clinic.send(*(photo(eye, 0.65, day=DAYS[0], retina=1) for eye in "RL"))
    clinic.send(photo("L", 0.72, retina=1), changed(photo("L", 0.72, retina=1), ImageLaterality="R"))
    visit = clinic.visits()[-1]
    assert ([each.eye for each in visit.decision.photographs], visit.advice) == (["L", None], "refer")
    assert trend(visit) == [0.65, 0.72]


def test_a_mirror_image_sent_as_the_other_eye_is_caught(tmp_path):
    with open_core(tmp_path) as context:
        for patient, right in (("MIRRORED", datasets.retina()), ("FELLOWS", another_retina(0))):
            eyes = {"L": datasets.retina(), "R": right[:, ::-1]}
            ingest(context, *(datasets.photograph(datasets.distinct(eyes[e]), eye=e, PatientID=patient) for e in eyes))
        assert cautioned(context, "one_eye_twice") == ["MIRRORED"]


def test_a_file_that_is_out_of_reach_for_a_while_is_compared_later(clinic):
    clinic.send(photo("L", day=DAYS[0], retina=1))
    with clinic.context.db.write() as conn:
        conn.execute(delete(retinas))
    away = {
        file: file.with_name(f"{file.name}.away") for file in map(clinic.context.spool.path, spooled(clinic.context))
    }
    for file, elsewhere in away.items():
        file.rename(elsewhere)
    clinic.send(photo("L", retina=2))
    assert doubted(clinic) == [False, False]
    for file, elsewhere in away.items():
        elsewhere.rename(file)
    clinic.send(scan("L", 90))
    assert doubted(clinic) == [False, True]


def cautioned(context, code):
    with context.db.read() as conn:
        found = find_visits(conn, VisitFilters(), None, 100).items
    return sorted(visit.patient_id for visit in found if code in visit.decision.caution_codes)


def test_the_releases_results_get_signatures_from_their_kept_pictures_and_no_export_holds_one(tmp_path):
    site = restore(tmp_path)
    with open_core(tmp_path) as context:
        known = {row["patient_id"]: row for row in site.sql("SELECT * FROM patients")}

        def later(patient, pixels):
            born = str(known[patient]["birth_date"]).replace("-", "")
            who = {"PatientID": patient, "PatientName": known[patient]["name"], "PatientBirthDate": born}
            return datasets.photograph(datasets.distinct(pixels), StudyDate="20260105", **who)

        # Retention has removed all of RETAINED's photograph but its disc crop.
        strangers = (later(patient, another_retina(3)) for patient in ("ACCEPTED", "RETAINED"))
        ingest(context, later("RESENT", datasets.retina()), *strangers)
        assert cautioned(context, "other_retina") == ["ACCEPTED", "RETAINED"]
    [[signature]] = (row.values() for row in site.sql("SELECT signature FROM retinas LIMIT 1"))
    (key := tmp_path / "export.key").write_text("0" * 64)
    for exported in (site.json("export", "--key-file", str(key)), site.json("results")):
        assert exported
        assert (
            max(len(json.dumps(value)) for row in exported for value in row.values() if isinstance(value, str))
            < 500
            < len(signature)
        )
        assert not [name for row in exported for name in row if "signature" in name]
