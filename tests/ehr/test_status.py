"""What a record system is told as a visit's decision, and its patient, change."""

from datetime import date, timedelta

import pytest

from tests.support.clinic import Clinic, photo, scan
from tests.support.core import changed, deliver, receive, rows, spooled
from tests.support.corrections import administer, key_of, notices, records
from tests.support.ehr import ack
from vcdr_dicom.service.admin.erasure.purge import erase
from vcdr_dicom.service.admin.erasure.scope import Target
from vcdr_dicom.service.admin.retention import remove_expired
from vcdr_dicom.service.identity.merges import merge_patients, settle_patient
from vcdr_dicom.service.identity.moves import move_study
from vcdr_dicom.service.identity.undo import undo_change
from vcdr_dicom.service.identity.withdrawals import withdraw_image, withdraw_study
from vcdr_dicom.service.outbox.hold import hold_deliveries, release_deliveries
from vcdr_dicom.service.visits.marks import arm_report
from vcdr_dicom.store import queue
from vcdr_dicom.store.jobs import Priority, put_behind_live_work
from vcdr_dicom.store.schema.core import jobs

OTHER = {"patient": "TEST-2", "PatientName": "Other^Person", "day": "20230105"}


def stored_messages(clinic):
    return [clinic.context.spool.path(name).read_text() for name in spooled(clinic.context) if name.endswith(".json")]


def test_one_report_goes_from_preliminary_through_final_to_corrected(clinic, ehr):
    right, _ = clinic.send(photo("R", 0.75), photo("L", 0.6))
    clinic.sign("agree")
    assert ehr.take() == [("TEST-1", "P", "refer"), ("TEST-1", "F", "refer")]
    assert ehr.got[-1].field("OBR", 32) == "&ann"

    clinic.review(right, "rejected")
    lapsed = ehr.got[-1]
    assert (lapsed.status, lapsed.value("SIGNED"), lapsed.field("OBR", 32)) == ("C", "373067005^No^SCT", "")
    assert [lapsed.results[code][11] for code in ("VCDR-R", "VCDR-L")] == ["D", "C"]
    assert lapsed.value("VCDR-R") == ""

    clinic.sign("do_not_refer")
    clinic.restart()
    assert ehr.take() == [("TEST-1", "C", "refer"), ("TEST-1", "C", "no referral")]
    assert len({each.report for each in ehr.got}) == 1
    assert len({each.control_id for each in ehr.got}) == 4
    assert all(each.validated() for each in ehr.got)


def test_a_waiting_referral_whose_comment_names_an_erased_patient_arrives_without_the_name(cut_off, ehr):
    cut_off.send(photo("R", **OTHER), photo("R", 0.75))
    cut_off.sign("agree", comment="Sister of TEST-2")
    erase(cut_off.context, Target("TEST-2"), "admin", compact=False)
    with ehr.listening():
        cut_off.work()
    assert ehr.take() == [("TEST-1", "F", "refer")]
    assert "Sister of [erased]" in ehr.got[0].text
    assert not [text for text in stored_messages(cut_off) if "TEST-2" in text]


def test_what_is_overruled_while_the_receiver_is_down_is_never_sent(cut_off, ehr):
    cut_off.send(photo("R", 0.75), photo("L", 0.4))
    cut_off.sign("agree")
    (gone,) = cut_off.send(photo("R", 0.8, **OTHER))
    administer(cut_off, withdraw_study, gone.StudyInstanceUID)
    cut_off.sign("do_not_refer")
    with ehr.listening():
        cut_off.work()
    assert ehr.take() == [("TEST-1", "F", "no referral")]


def test_a_waiting_message_does_not_leave_in_the_quiet_time_of_what_replaces_it(cut_off, ehr):
    cut_off.send(photo("R", 0.4), photo("L", 0.4))
    cut_off.restart(study_quiet_seconds=3600)
    with ehr.listening():
        cut_off.send(scan("R", 95))
        assert ehr.take() == []
        cut_off.send(scan("L", 55))
        cut_off.sign("agree")
    assert ehr.take() == [("TEST-1", "F", "refer")]


def test_a_refused_message_that_is_overruled_cannot_be_retried(clinic, ehr):
    accept, ehr.answer = ehr.answer, lambda oru: ack("AE", oru.control_id)
    clinic.send(photo("R", 0.75))
    ehr.answer = accept
    clinic.sign("do_not_refer")
    with clinic.context.db.write() as conn:
        assert queue.retry(conn, None, "admin") == 0
    assert ehr.take() == [("TEST-1", "P", "refer"), ("TEST-1", "F", "no referral")]


def test_a_withdrawal_repeats_no_value_and_its_undoing_makes_a_new_report(clinic, ehr):
    (right,) = clinic.send(photo("R", 0.75))
    change = administer(clinic, withdraw_study, right.StudyInstanceUID)
    administer(clinic, undo_change, change.id)
    assert ehr.take() == [("TEST-1", "P", "refer"), ("TEST-1", "X", ""), ("TEST-1", "P", "refer")]
    first, withdrawal, again = ehr.got
    assert first.report == withdrawal.report != again.report
    assert [withdrawal.results[code][11] for code in ("ADVICE", "VCDR-R", "RISK-R")] == ["W"] * 3
    assert "0.75" not in withdrawal.text
    assert withdrawal.validated()


def test_a_message_that_got_no_answer_is_withdrawn_too(clinic, ehr):
    accept, ehr.answer = ehr.answer, lambda _: None
    (right,) = clinic.send(photo("R", 0.75))
    ehr.answer = accept
    administer(clinic, withdraw_study, right.StudyInstanceUID)
    assert ehr.take()[-1] == ("TEST-1", "X", "")


@pytest.mark.parametrize("how", ["PACS", "move", "merge"])
def test_a_referral_follows_its_photograph_to_the_right_patient(tmp_path, ehr, request, how):
    database_url = request.getfixturevalue("postgres_url") if how == "merge" else None
    with Clinic(tmp_path, database_url=database_url, **ehr.settings(pdf=False)) as clinic, ehr.listening():
        clinic.send(photo("L", 0.3, **OTHER))
        (right,) = clinic.send(photo("R", 0.75))
        clinic.sign("agree")
        ehr.take()
        if how == "PACS":
            clinic.send(changed(right, PatientID="TEST-2", PatientName="Other^Person"))
        elif how == "move":
            change = administer(clinic, move_study, right.StudyInstanceUID, to=key_of(clinic, "TEST-2"))
        else:
            change = administer(clinic, merge_patients, key_of(clinic, "TEST-1"), into=key_of(clinic, "TEST-2"))
        assert sorted(ehr.take()) == [("TEST-1", "X", ""), ("TEST-2", "P", "refer")]
        if how != "PACS":
            administer(clinic, undo_change, change.id)
        newest = {each.report: each for each in ehr.got}.values()
        owner = "TEST-2" if how == "PACS" else "TEST-1"
        standing = [(each.patient, each.advice) for each in newest if each.status != "X"]
        assert sorted(standing) == sorted([("TEST-2", "incomplete"), (owner, "refer")])
        assert len({(each.report, each.patient) for each in ehr.got}) == len(newest)

        erase(clinic.context, Target("TEST-2"), "admin", compact=False)
        assert not [text for text in stored_messages(clinic) if '"patient_id":"TEST-2"' in text]
        if how == "PACS":
            assert not [text for text in stored_messages(clinic) if "0.75" in text]


def test_a_signed_referral_stays_until_the_visit_that_it_joined_is_signed(tmp_path, ehr):
    with Clinic(tmp_path, **ehr.settings(pdf=False, signed_only=True)) as clinic, ehr.listening():
        clinic.send(photo("R", 0.75, day="20240110"))
        assert ehr.take() == []
        clinic.sign("agree")
        clinic.send(photo("L", 0.7, day="20240105", patient="TEST-2"))
        administer(clinic, merge_patients, key_of(clinic, "TEST-2"), into=key_of(clinic, "TEST-1"))
        assert len(clinic.visits()) == 1
        assert ehr.take() == [("TEST-1", "F", "refer")]
        clinic.sign("agree")
        clinic.work()
    assert ehr.take() == [("TEST-1", "F", "refer"), ("TEST-1", "X", "")]
    assert ehr.got[0].report == ehr.got[2].report != ehr.got[1].report


def test_signed_only_keeps_the_signed_report_unless_it_shows_what_was_withdrawn(tmp_path, ehr):
    with Clinic(tmp_path, **ehr.settings(pdf=False, signed_only=True)) as clinic, ehr.listening():
        _, left = clinic.send(photo("R", 0.75), photo("L", 0.7))
        clinic.sign("agree")
        clinic.send(scan("R", 60))
        assert ehr.take() == [("TEST-1", "F", "refer")]
        administer(clinic, withdraw_image, left.SOPInstanceUID)
        assert ehr.take() == [("TEST-1", "X", "")]
        assert "still calls for a referral" in ehr.got[-1].value("TEXT")
        clinic.sign("agree")
    assert ehr.take() == [("TEST-1", "F", "refer")]


def test_signed_only_gets_the_signed_report_under_the_id_that_a_merge_leaves(tmp_path, ehr):
    with Clinic(tmp_path, **ehr.settings(pdf=False, signed_only=True)) as clinic, ehr.listening():
        clinic.send(photo("L", 0.3, **OTHER), photo("R", 0.75))
        clinic.sign("agree")
        administer(clinic, merge_patients, key_of(clinic, "TEST-1"), into=key_of(clinic, "TEST-2"))
    assert sorted(ehr.take()) == [("TEST-1", "F", "refer"), ("TEST-1", "X", ""), ("TEST-2", "F", "refer")]


def test_a_correction_that_a_backfill_finds_reaches_the_right_patient(clinic, ehr):
    (right,) = clinic.send(photo("R", 0.75))
    receive(clinic.context, changed(right, PatientID="TEST-2"))
    with clinic.context.db.write() as conn:
        put_behind_live_work(conn, [right.SOPInstanceUID])
    clinic.work()
    assert sorted(ehr.take()) == [("TEST-1", "P", "refer"), ("TEST-1", "X", ""), ("TEST-2", "P", "refer")]


def test_a_referral_without_an_id_is_listed_until_it_has_a_patient(clinic, ehr):
    (right,) = clinic.send(photo("R", 0.75, patient=""))
    (notice,) = notices(clinic, "not in the record")
    assert "(REFER) has a report that is not sent to ehr: it has no patient ID" in notice.message
    assert ehr.take() == []
    clinic.send(changed(right, PatientID="TEST-1"))
    assert ehr.take() == [("TEST-1", "P", "refer")]
    assert notices(clinic, "not in the record") == []


@pytest.mark.parametrize("same_person", [True, False])
def test_nothing_goes_to_an_id_that_several_people_have(clinic, ehr, same_person):
    clinic.send(photo("L", 0.3))
    (right,) = clinic.send(photo("R", 0.75, day="20240601", PatientBirthDate="19900202"))
    assert ehr.take() == [("TEST-1", "P", "incomplete")]
    assert any("(REFER)" in each.message for each in notices(clinic, "not in the record"))
    administer(clinic, settle_patient, records(clinic, "TEST-1")[0].id, same_person=same_person)
    if not same_person:
        assert ehr.take() == []
        clinic.send(changed(right, PatientID="TEST-2"))
    assert ehr.take()[-1] == ("TEST-1" if same_person else "TEST-2", "P", "refer")
    assert ehr.got[-1].field("PID", 7) == ("19600101" if same_person else "19900202")
    assert notices(clinic, "not in the record") == []


def test_history_is_not_sent_but_what_is_recent_or_newly_signed_is(tmp_path, ehr):
    with Clinic(tmp_path, study_quiet_seconds=0) as clinic, ehr.listening():
        clinic.send(photo("R", 0.75))
        clinic.restart(**ehr.settings(pdf=False))
        with clinic.context.db.write() as conn:
            arm_report(conn, clinic.visits()[0].id, None, Priority.LIVE)
        last_week = f"{date.today() - timedelta(days=7):%Y%m%d}"
        fetched = photo("R", 0.8, **OTHER), photo("R", 0.8, patient="TEST-3", day=last_week)
        receive(clinic.context, *fetched)
        with clinic.context.db.write() as conn:
            put_behind_live_work(conn, [each.SOPInstanceUID for each in fetched])
        clinic.work()
        assert ehr.take() == [("TEST-3", "P", "refer")]
        clinic.sign("agree", seen=clinic.visits("TEST-1")[0])
    assert ehr.take() == [("TEST-1", "F", "refer")]


def test_the_hold_keeps_messages_back_and_retention_removes_only_those_that_have_left(clinic, ehr):
    clinic.restart(retention_days=0)
    with clinic.context.db.write() as conn:
        hold_deliveries(conn, "admin")
    (right,) = clinic.send(photo("R", 0.75))
    remove_expired(clinic.context)
    assert (ehr.take(), len(stored_messages(clinic))) == ([], 1)
    with clinic.context.db.write() as conn:
        release_deliveries(conn, "admin")
    deliver(clinic.context)
    remove_expired(clinic.context)
    assert stored_messages(clinic) == []
    administer(clinic, withdraw_study, right.StudyInstanceUID)
    assert ehr.take() == [("TEST-1", "P", "refer"), ("TEST-1", "X", "")]


def test_an_erasure_lists_the_report_whose_withdrawal_it_stops(cut_off, ehr):
    with ehr.listening():
        (right,) = cut_off.send(photo("R", 0.75))
    administer(cut_off, withdraw_study, right.StudyInstanceUID)
    erase(cut_off.context, Target("TEST-1"), "admin", compact=False)
    (notice,) = notices(cut_off, "remove from the record")
    assert ehr.got[0].report.split("^")[0] in notice.message
    assert (stored_messages(cut_off), rows(cut_off.context, jobs, jobs.c.delivery_id.is_not(None))) == ([], [])


def test_a_lost_message_is_made_again_when_its_photograph_is_resent(cut_off, ehr):
    (right,) = cut_off.send(photo("R", 0.75))
    cut_off.context.spool.remove([name for name in spooled(cut_off.context) if name.endswith(".json")])
    with ehr.listening():
        cut_off.work()
        assert ehr.take() == []
        cut_off.send(right)
    assert ehr.take() == [("TEST-1", "P", "refer")]
