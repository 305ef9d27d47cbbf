"""What the page and the visit's Structured Report say alike."""

from vcdr_dicom.analysis.findings import EYE_NAMES, EYES, LIMITS, NOTICE, Eye
from vcdr_dicom.clinical.decision import Decision, Signature, Signing
from vcdr_dicom.clinical.evidence import Photograph
from vcdr_dicom.clock import when
from vcdr_dicom.dicom.write.report.content import Edition
from vcdr_dicom.dicom.write.wording import first_that_fits, remarked, review_sentence

_ATTESTS = "The signer attests to the advice and to what they changed, not to every number."
_UNSIGNED = "This advice is automatic and unsigned."


def signed(signature: Signature) -> str:
    verdict = {
        Signing.AGREE: f"agreed with the advice ({signature.advice})",
        Signing.REFER: "decided to refer",
        Signing.DO_NOT_REFER: "decided not to refer",
    }[signature.verdict]
    return f"Signed by {signature.reviewer} on {when(signature.signed_at)}, who {verdict}."


def standing(decision: Decision) -> str:
    """What the signer attests to, or that there is none."""
    if decision.signature:
        return _ATTESTS
    return f"{_UNSIGNED} It takes account of what clinicians have said, below." if _was_seen(decision) else _UNSIGNED


def limits(decision: Decision) -> str:
    return f"Measured automatically, except where a review is named; {LIMITS}" if _was_seen(decision) else NOTICE


def earlier_signatures(decision: Decision) -> list[str]:
    """The latest first."""
    sentences = []
    for each in reversed(decision.signatures[:-1] if decision.signature else decision.signatures):
        fate = "Replaced by a later signature" if decision.is_replaced(each) else "Outdated by new evidence"
        sentences.append(remarked(f"{fate}: {signed(each)}", each.comment))
    return sentences


def reviews_of(photograph: Photograph, remark: str = "") -> list[str]:
    taken = f"photograph of {photograph.acquired_at:%Y-%m-%d %H:%M}" if photograph.day else "undated photograph"
    which = f"{EYE_NAMES[photograph.eye]}, {taken}{remark}"
    return [remarked(f"{which}: {review_sentence(review)}", review.comment) for review in photograph.reviews]


def description(decision: Decision, edition: Edition, subject: str) -> str:
    """A Series Description: the advice, whether it is signed, and what there is to say of each eye."""
    right, left = (_eye_outcome(decision, eye) for eye in EYES)
    if right == left:
        eyes = f"both eyes {right or 'measured'}"
    else:
        eyes = ", ".join(f"{side} eye {outcome}" for side, outcome in (("right", right), ("left", left)) if outcome)
    marks = (decision.advice.upper(), "signed" if decision.signature else "", "" if decision.day else "undated")
    advice, long, short = ", ".join(filter(None, marks)), subject, subject
    if edition.is_replacement:
        long = short = f"{subject} {edition.number} replaces"
        if edition.number > 1:
            long = f"{subject} {edition.number} (replaces {edition.number - 1})"
    brief = eyes.replace(" eye ", " ")
    return first_that_fits(
        (
            f"{advice}: {eyes}; {long}",
            f"{advice}: {brief}; {long}",
            f"{advice}: {brief}; {short}",
            f"{advice}; {long}",
            f"{advice}; {short}",
        )
    )


def _eye_outcome(decision: Decision, eye: Eye) -> str:
    """Empty for an eye that was measured and does not refer."""
    photograph = decision.eyes[eye].photograph
    if decision.refers_for(eye):
        return "to refer"
    if photograph is None:
        return "missing"
    if photograph.numbers is None:
        return "rejected" if photograph.is_rejected else "ungradable"
    return "corrected" if photograph.has_reviewers_vcdr else ""


def _was_seen(decision: Decision) -> bool:
    return bool(decision.signatures) or any(photograph.reviews for photograph in decision.photographs)
