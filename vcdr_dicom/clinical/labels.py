"""What clinicians said of a visit and its photographs, as labels to learn from. None is what nobody said."""

from vcdr_dicom.clinical.decision import Advice, Decision, Reason, ReasonCode, Signature, Signing
from vcdr_dicom.clinical.evidence import Photograph
from vcdr_dicom.clinical.review import Verdict


def visit_referral(decision: Decision) -> bool | None:
    """Whether a clinician referred the patient, or cleared every eye that was measured."""
    if decision.is_clinicians_referral:
        return True
    shown = [each.photograph for each in decision.eyes.values() if each.photograph and each.photograph.numbers]
    return False if shown and all(photograph_referral(decision, each) is False for each in shown) else None


def once_referred(decision: Decision) -> bool:
    """Whether it came before a clinician as a referral, whatever a reanalysis has made of it since."""
    reviews = (review for each in decision.photographs for review in each.reviews)
    return (
        bool(decision.lifted)
        or any((each.verdict, each.advice) == (Signing.AGREE, Advice.REFER) for each in decision.signatures)
        or any(each.verdict is Verdict.ACCEPTED and each.refer for each in reviews)
    )


def photograph_referral(decision: Decision, photograph: Photograph) -> bool | None:
    """Whether a clinician referred or cleared the eye on this photograph.

    A signature for a referral does not say which eye, so it labels neither. One against a referral clears both.
    """
    if photograph.numbers is None:
        return None
    reasons = decision.reasons if decision.advice is Advice.REFER else ()
    if any(each.code is ReasonCode.CLINICIAN and each.image_id == photograph.image_id for each in reasons):
        return True
    signature = next((each for each in decision.signatures[-1:] if each.advice is Advice.NO_REFERRAL), None)
    is_signed = signature is not None and photograph.image_id in signature.image_ids
    is_accepted = photograph.reviews[-1].verdict is Verdict.ACCEPTED if photograph.reviews else photograph.was_accepted
    is_cleared = is_signed or (not photograph.ruling.refer if photograph.ruling else is_accepted)
    against = [each for each in reasons if not _is_only_reanalysis(each, signature, decision)]
    eyes = {each.eye for each in against if each.eye}
    # Where either eye is not known, the referral may be for this one.
    is_for_other_eye = bool(eyes and photograph.eye) and photograph.eye not in eyes
    return False if is_cleared and (not against or is_for_other_eye) else None


def _is_only_reanalysis(reason: Reason, signature: Signature | None, decision: Decision) -> bool:
    """New models' numbers do not unsay what a clinician said of the same photograph."""
    source = next((each for each in decision.photographs if each.image_id == reason.image_id), None)
    is_automatic = source and reason.code is not ReasonCode.CLINICIAN and not source.has_reviewers_vcdr
    was_cleared = (source and source.was_accepted) or (signature and reason.image_id in signature.image_ids)
    return bool(is_automatic and was_cleared)
