"""Reviews of photographs, signatures on visits, and the statistics of both."""

import pytest

from tests.support.clinic import choose, photo, scan
from tests.support.core import changed
from tests.support.corrections import administer
from vcdr_dicom.dicom.write.report.sentences import earlier_signatures
from vcdr_dicom.errors import Conflict
from vcdr_dicom.service.admin.reanalysis import reanalyse
from vcdr_dicom.service.identity.undo import undo_change
from vcdr_dicom.service.identity.withdrawals import withdraw_image, withdraw_study
from vcdr_dicom.service.visits.agreement import reviewer_agreement
from vcdr_dicom.store.queries.reanalysis import Selection


def words(decision):
    return [(review.reviewer, review.comment) for each in decision.photographs for review in each.reviews]


def reanalyse_all(clinic):
    clinic.restart(models="test-2")
    reanalyse(clinic.context, Selection(), "test")
    clinic.work()


def referrals(clinic):
    with clinic.context.db.read() as conn:
        return dict(reviewer_agreement(conn).referrals)


def test_accepting_the_duller_photograph_that_refers_is_a_referral(clinic):
    dull, *_ = clinic.send(photo("R", risk=0.9, quality=60), photo("R"), photo("L"))
    assert (clinic.advice(), clinic.decision.caution_codes) == (["no referral"], ["photographs_disagree"])
    clinic.review(dull, "accepted")
    assert clinic.advice() == ["refer"]
    assert "Right eye: referred by ann" in clinic.decision.reason_texts


def test_an_accepted_rise_does_not_yield_to_a_sharper_photograph(clinic):
    clinic.send(photo("R", 0.34), photo("L"))
    risen, _ = clinic.send(photo("R", 0.5, day="20250105"), photo("L", day="20250105"))
    clinic.review(risen, "accepted")
    clinic.send(photo("R", 0.35, quality=99, day="20250105"))
    assert clinic.decision.advice == "refer"


def test_a_reviewers_referral_outlasts_a_colleagues_work_on_other_photographs(clinic):
    dull, sharp, unplaced, _ = clinic.send(photo("R", quality=70), photo("R"), photo(None, quality=55), photo("L"))
    clinic.review(dull, "corrected", refer=True, comment="Notch")
    for other, said in (sharp, {"vcdr": 0.35}), (unplaced, {"eye": "R"}):
        clinic.review(other, "corrected", "bob", **said)
        assert clinic.decision.reason_texts == ["Right eye: referred by ann"]
        assert ("ann", "Notch") in words(clinic.decision)


def test_a_ratio_given_to_a_duller_photograph_does_not_lift_the_sharper_ones_asymmetry(clinic):
    _, dull, _ = clinic.send(photo("R", 0.55), photo("R", 0.5, quality=60), photo("L", 0.32))
    clinic.review(dull, "corrected", vcdr=0.45)
    assert (clinic.decision.advice, clinic.decision.asymmetry_text) == ("refer", "0.23")


def test_changing_the_ratio_keeps_the_referral_and_its_comment(clinic):
    right, _ = clinic.send(photo("R", 0.55), photo("L", 0.55))
    clinic.review(right, "corrected", vcdr=0.72, refer=True, comment="Thin rim")
    clinic.review(right, "corrected", vcdr=0.6)
    assert (clinic.decision.advice, clinic.decision.measured("R").numbers.vcdr) == ("refer", 0.6)
    assert ("ann", "Thin rim") in words(clinic.decision)


def test_a_mended_name_keeps_the_review_and_the_signature(clinic):
    right, _ = clinic.send(photo("R", 0.6), photo("L", 0.6))
    clinic.review(right, "corrected", vcdr=0.75)
    clinic.sign("agree")
    clinic.send(changed(right, PatientName="Test^Patience"))
    assert clinic.result(right).patient_name == "Test^Patience"
    assert (clinic.advice(), clinic.result(right).vcdr, clinic.decision.signature.reviewer) == (["refer"], 0.75, "ann")


def test_a_verdict_from_a_page_opened_before_a_colleagues_is_refused_and_names_them(clinic):
    right, _ = clinic.send(photo("R", risk=0.9), photo("L"))
    seen = clinic.result(right)
    clinic.review(right, "accepted")
    with pytest.raises(Conflict, match="ann has accepted"):
        clinic.review(right, "corrected", "bob", seen=seen, refer=False)
    (seen,) = clinic.visits()
    clinic.sign("agree")
    with pytest.raises(Conflict, match="ann has signed this visit for refer"):
        clinic.sign("do_not_refer", "bob", seen=seen)
    assert clinic.advice() == ["refer"]


def test_a_referral_for_asymmetry_can_be_overruled_and_says_by_whom(clinic):
    right, _ = clinic.send(photo("R", 0.55), photo("L", 0.32))
    clinic.review(right, "corrected", refer=False)
    assert (clinic.advice(), clinic.decision.lifted) == (
        ["no referral"],
        ("Asymmetry between the eyes (overruled by ann)",),
    )


def test_a_rejection_keeps_the_corrected_eye(clinic):
    (unplaced,) = clinic.send(photo(None))
    clinic.review(unplaced, "corrected", eye="R")
    clinic.review(unplaced, "rejected")
    assert (clinic.result(unplaced).eye, clinic.decision.eyes_to_retake) == ("R", ["R"])


def test_new_evidence_keeps_a_signature_on_record_and_asks_for_another_look(clinic):
    clinic.send(photo("R", risk=0.9), photo("L"))
    clinic.sign("do_not_refer", comment="Known large disc")
    assert (clinic.advice(), clinic.visits(only="review")) == (["no referral"], [])
    clinic.send(scan("L", 60))
    (visit,) = clinic.visits(only="review")
    assert (visit.advice, visit.decision.signature, visit.decision.caution_codes) == ("refer", None, ["new_evidence"])
    assert [reason.code for reason in visit.decision.reasons] == ["thin_rnfl"]
    assert [signature.comment for signature in visit.decision.signatures] == ["Known large disc"]


@pytest.mark.parametrize("change", [("rejected", {}), ("corrected", {"vcdr": 0.8}), ("corrected", {"refer": True})])
def test_restoring_a_photograph_does_not_revive_the_signature(clinic, change):
    right, _ = clinic.send(photo("R"), photo("L"))
    clinic.sign("agree")
    clinic.review(right, change[0], "bob", **change[1])
    clinic.review(right, "accepted", "bob")
    clinic.send(changed(right, PatientName="Test^Patience"))
    (visit,) = clinic.visits(only="review")
    assert (visit.advice, visit.decision.signature) == ("no referral", None)
    assert "new_evidence" in visit.decision.caution_codes
    assert [each.partition(":")[0] for each in earlier_signatures(visit.decision)] == ["Outdated by new evidence"]
    clinic.sign("agree")
    assert (clinic.decision.signature.reviewer, clinic.visits(only="review")) == ("ann", [])


def test_an_undo_gives_the_signature_back_only_to_a_visit_that_never_changed(clinic):
    def signed_after_undoing(withdraw, uid):
        administer(clinic, undo_change, administer(clinic, withdraw, uid).id)
        assert clinic.decision.reason_texts[-1] == "Referred by ann"
        return not clinic.decision.needs_review

    right, _ = clinic.send(photo("R", risk=0.9), photo("L"))
    clinic.sign("agree")
    assert signed_after_undoing(withdraw_study, right.StudyInstanceUID)
    assert not signed_after_undoing(withdraw_image, right.SOPInstanceUID)
    assert not signed_after_undoing(withdraw_study, right.StudyInstanceUID)


def test_a_signed_referral_stands_until_someone_signs_otherwise(clinic):
    right, _ = clinic.send(photo("R", risk=0.9), photo("L"))
    clinic.sign("agree")
    clinic.sign("agree", "bob")
    clinic.send(photo("R", quality=99))
    clinic.review(right, "rejected", "cat")
    assert clinic.advice() == ["refer"]
    clinic.sign("do_not_refer", "cat")
    assert (clinic.advice(), clinic.decision.signature.reviewer) == (["no referral"], "cat")


def test_accepting_the_photograph_of_a_signed_referral_is_no_new_evidence(clinic):
    right, _ = clinic.send(photo("R", 0.6), photo("L", 0.32))
    clinic.sign("agree")
    clinic.review(right, "accepted", "bob")
    assert (clinic.decision.signature.reviewer, clinic.decision.needs_review) == ("ann", False)


def test_a_signature_never_stands_under_other_advice_than_was_signed(clinic):
    right, _ = clinic.send(photo("R", risk=0.9), photo("L"))
    clinic.sign("do_not_refer")
    clinic.review(right, "accepted", "bob")
    assert (clinic.decision.advice, clinic.decision.signature, clinic.decision.needs_review) == ("refer", None, True)


@pytest.mark.parametrize(("is_accepted", "advice"), [(False, "no referral"), (True, "refer")])
def test_a_reanalysis_lifts_an_automatic_referral_but_not_an_accepted_one(clinic, is_accepted, advice):
    right, _ = clinic.send(photo("R", risk=0.9), photo("L"))
    if is_accepted:
        clinic.review(right, "accepted")
    choose(right, 0.4)
    reanalyse_all(clinic)
    assert clinic.decision.advice == advice
    assert is_accepted or clinic.decision.lifted == ("Right eye: risk score 0.90 (the photograph was analysed again)",)


def test_agreement_counts_asymmetry_and_each_last_verdict_once(clinic):
    right, _ = clinic.send(photo("R", 0.55), photo("L", 0.32))
    clinic.review(right, "accepted")
    assert referrals(clinic) == {(True, True): 1}
    reanalyse_all(clinic)
    clinic.review(right, "accepted", "bob")
    assert referrals(clinic) == {(True, True): 1}
    clinic.sign("agree")
    clinic.sign("do_not_refer")
    assert referrals(clinic) == {(True, False): 1}
