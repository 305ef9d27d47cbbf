"""The one function that gives advice."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce

from vcdr_dicom.analysis.findings import Eye
from vcdr_dicom.clinical.cautions import find_cautions
from vcdr_dicom.clinical.decision import (
    Advice,
    Caution,
    CautionCode,
    Decision,
    EyeSummary,
    Reason,
    ReasonCode,
    Signature,
    Signing,
    current_signature,
    of_eye,
    open_referral,
)
from vcdr_dicom.clinical.evidence import Photograph
from vcdr_dicom.clinical.eyes import asymmetry_of, deciding_photographs, summarise
from vcdr_dicom.clinical.grouping import missing_eyes
from vcdr_dicom.clinical.reasons import find_reasons
from vcdr_dicom.clinical.thresholds import Thresholds
from vcdr_dicom.clinical.visit import Visit


def decide(visit: Visit, history: Sequence[Decision], thresholds: Thresholds) -> Decision:
    """`history` is what stands for the patient's earlier dated visits, oldest first."""
    history = history if visit.day else ()
    # A laxer setting is no reason to lift a referral.
    referred = [decision for decision in visit.previous if decision.has_referred]
    thresholds = reduce(Thresholds.widened, (decision.thresholds for decision in referred), thresholds)

    eyes = summarise(visit, history, thresholds)
    photographs = deciding_photographs(visit.photographs)
    found = find_reasons(photographs, eyes, thresholds, in_doubt=visit.in_doubt)
    evidence = _evidence(visit, eyes, found)

    image_ids = {photograph.image_id for photograph in visit.photographs}
    # A comment may describe a photograph that has since proved to be another person's.
    signatures = tuple(
        each if image_ids.issuperset(each.image_ids) else replace(each, comment="")
        for each in visit.signatures
        if not image_ids.isdisjoint(each.image_ids)
    )
    # Where a change is taken back, its signer has seen neither it nor the reason for it.
    ended = {basis for decision in visit.previous for basis in decision.ended}
    overruled = _overruled(visit.photographs, signatures)
    reasons = [*(reason for reason in found if reason.basis not in overruled), *_signed_referrals(signatures)]
    missing = [_no_measurement(eye) for eye in missing_eyes(visit.photographs)]
    if reasons:
        advice = Advice.REFER
    elif missing and not current_signature(signatures, evidence, Advice.NO_REFERRAL, ended):
        advice, reasons = Advice.INCOMPLETE, missing
    else:
        advice = Advice.NO_REFERRAL

    signature = current_signature(signatures, evidence, advice, ended)
    lifted = () if advice is Advice.REFER else tuple(dict.fromkeys(_lifted(visit, overruled)))
    cautions = [
        *_cautions_on_advice(advice, lifted, missing, history, None if signature else signatures),
        *find_cautions(visit, photographs, eyes, history, thresholds),
    ]
    if visit.in_doubt:
        eyes = {eye: replace(summary, exam=None, trend=()) for eye, summary in eyes.items()}
    return Decision(
        advice=advice,
        reasons=tuple(reasons),
        cautions=tuple(dict.fromkeys(cautions)),
        lifted=lifted,
        signatures=signatures,
        evidence=evidence,
        ended=tuple(each.basis for each in visit.signatures if not signature or each.basis != signature.basis),
        photographs=tuple(visit.photographs),
        eyes=eyes,
        asymmetry=asymmetry_of(eyes.values()),
        score=max((each.numbers.risk for each in photographs if each.numbers), default=None),
        thresholds=thresholds,
    )


def _evidence(visit: Visit, eyes: Mapping[Eye, EyeSummary], reasons: Sequence[Reason]) -> str:
    """A mended name, a colleague's acceptance or a change to another visit is no new evidence, unless it refers."""
    photographs = sorted(
        (each.image_id, each.eye or "", each.numbers and (each.numbers.vcdr, each.numbers.risk))
        for each in visit.photographs
    )
    exams = [
        summary.exam and (summary.exam.exam_date, sorted(summary.exam.values.items())) for summary in eyes.values()
    ]
    bases = sorted(reason.basis for reason in reasons if reason.code is not ReasonCode.CLINICIAN)
    return hashlib.sha256(repr((visit.patient_key, photographs, exams, bases)).encode()).hexdigest()


def _overruled(photographs: Sequence[Photograph], signatures: Sequence[Signature]) -> dict[str, str]:
    """The basis of each reason that a clinician has set aside, and who did."""
    overruled: dict[str, str] = {}
    for signature in signatures:
        if signature.verdict is Signing.REFER:
            overruled.clear()
        overruled |= dict.fromkeys(signature.overrules, signature.reviewer)
    rulings = filter(None, (photograph.ruling for photograph in photographs))
    return {basis: ruling.reviewer for ruling in rulings for basis in ruling.overrules} | overruled


def _signed_referrals(signatures: Sequence[Signature]) -> Iterator[Reason]:
    """Each stands, whatever evidence follows, until a clinician who was shown it signs otherwise."""
    overruled = {basis for signature in signatures for basis in signature.overrules}
    for signature in signatures:
        if signature.advice is Advice.REFER and signature.basis not in overruled:
            yield Reason(code=ReasonCode.CLINICIAN, text=f"Referred by {signature.reviewer}", basis=signature.basis)


def _no_measurement(eye: Eye) -> Reason:
    return Reason(code=ReasonCode.NO_MEASUREMENT, eye=eye, text=of_eye(eye, "no measurement"))


def _lifted(visit: Visit, overruled: Mapping[str, str]) -> Iterator[str]:
    image_ids = {each.image_id for each in visit.photographs}
    for decision in visit.previous:
        is_whole = all(each.image_id in image_ids for each in decision.photographs)
        yield from (text if is_whole else _VALUE.sub("", text) for text in decision.lifted)
        for reason in decision.reasons if decision.advice is Advice.REFER else ():
            before, now = (
                next((each for each in photographs if each.image_id == reason.image_id), None)
                for photographs in (decision.photographs, visit.photographs)
            )
            if reason.basis in overruled:
                yield f"{_without_others_values(reason)} (overruled by {overruled[reason.basis]})"
            elif before and now:
                yield f"{_without_others_values(reason)} ({_what_changed(before, now)})"
            else:
                # Without its values, which may have been another person's.
                yield _WITHDRAWN.get(reason.code, "A photograph that called for it was withdrawn or moved")


_VALUE = re.compile(r" \d\.\d+")
"""In a reason's text. It may be that of a photograph which has left the visit."""
_WITHDRAWN = {
    ReasonCode.THIN_RNFL: "The OCT exam that called for it was withdrawn or moved, or a nearer one is normal",
    ReasonCode.CLINICIAN: "The photograph on which a clinician made it was withdrawn or moved",
}


def _without_others_values(reason: Reason) -> str:
    """These words stay, and the other record that a reason drew on may prove to be another person's."""
    return {
        ReasonCode.VCDR_RISE: of_eye(reason.eye, "a risen vCDR"),
        ReasonCode.THIN_RNFL: of_eye(reason.eye, "thin RNFL on OCT"),
        ReasonCode.ASYMMETRY: "Asymmetry between the eyes",
    }.get(reason.code, reason.text)


def _what_changed(before: Photograph, now: Photograph) -> str:
    if now.reviews != before.reviews and now.reviews:
        return f"{now.reviews[-1].verdict} by {now.reviews[-1].reviewer}"
    if now.numbers != before.numbers:
        return "the photograph was analysed again"
    return "other photographs have been added, changed or withdrawn"


def _cautions_on_advice(
    advice: Advice,
    lifted: Sequence[str],
    missing: Sequence[Reason],
    history: Sequence[Decision],
    outdated: Sequence[Signature] | None,
) -> Iterator[Caution]:
    if outdated:
        last = outdated[-1]
        text = f"The evidence has changed since {last.reviewer} signed for {last.advice}. It needs another look."
        yield Caution(CautionCode.NEW_EVIDENCE, text)
    if lifted:
        yield Caution(CautionCode.REFERRAL_LIFTED, f"A referral was lifted. {'. '.join(lifted)}.")
    if advice is not Advice.REFER and (earlier := open_referral(history)):
        yield Caution(CautionCode.EARLIER_REFERRAL, f"The visit of {earlier.day} advised a referral.")
    for reason in missing if advice is not Advice.INCOMPLETE else ():
        yield Caution(CautionCode.EYE_MISSING, f"{reason.text}.", reason.eye)
