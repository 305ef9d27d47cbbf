"""The answer for a visit, which is stored, and which every output reads."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum

from vcdr_dicom.analysis.findings import EYE_NAMES, EYES, Eye, beside
from vcdr_dicom.clinical.evidence import Photograph
from vcdr_dicom.clinical.oct.exam import RnflExam
from vcdr_dicom.clinical.thresholds import Thresholds

SCOPE = "This advice concerns glaucoma only."


class Advice(StrEnum):
    REFER = "refer"
    NO_REFERRAL = "no referral"
    INCOMPLETE = "incomplete"


class ReasonCode(StrEnum):
    RISK = "risk"
    VCDR = "vcdr"
    ASYMMETRY = "asymmetry"
    THIN_RNFL = "thin_rnfl"
    VCDR_RISE = "vcdr_rise"
    CLINICIAN = "clinician"
    NO_MEASUREMENT = "no_measurement"
    """The one reason for "incomplete". The others refer."""


class CautionCode(StrEnum):
    NEW_EVIDENCE = "new_evidence"
    REFERRAL_LIFTED = "referral_lifted"
    EARLIER_REFERRAL = "earlier_referral"
    IDENTITY_IN_DOUBT = "identity_in_doubt"
    OTHER_RETINA = "other_retina"
    ONE_EYE_TWICE = "one_eye_twice"
    NO_PATIENT_ID = "no_patient_id"
    UNDATED = "undated"
    FUTURE_DATE = "future_date"
    EYE_UNKNOWN = "eye_unknown"
    EYE_MISSING = "eye_missing"
    PHOTOGRAPHS_DISAGREE = "photographs_disagree"
    LOW_QUALITY = "low_quality"
    NEAR_THRESHOLD = "near_threshold"
    CHANGE_NOT_COMPARABLE = "change_not_comparable"
    WEAK_OCT = "weak_oct"
    OCT_UNREAD = "oct_unread"
    UNREADABLE_FILE = "unreadable_file"


RETINA_DOUBTS = frozenset((CautionCode.OTHER_RETINA, CautionCode.ONE_EYE_TWICE))
DOUBTS = RETINA_DOUBTS | {CautionCode.IDENTITY_IN_DOUBT}


class Signing(StrEnum):
    """A clinician's verdict on a visit."""

    AGREE = "agree"
    REFER = "refer"
    DO_NOT_REFER = "do_not_refer"


@dataclass(frozen=True, kw_only=True)
class Reason:
    code: ReasonCode
    eye: Eye | None = None
    text: str
    image_id: int | None = None
    """The photograph that gives it; for asymmetry, that of the larger cup."""
    basis: str = ""
    """The evidence and its values. A clinician overrules this, so that other evidence refers anew."""


@dataclass(frozen=True)
class Caution:
    code: CautionCode
    text: str
    eye: Eye | None = None


@dataclass(frozen=True, kw_only=True)
class Signature:
    """A clinician's word on a visit. It attests to the advice, not to every number."""

    reviewer: str
    signed_at: datetime
    verdict: Signing
    advice: Advice
    """What they signed."""
    comment: str = ""
    evidence: str
    """The `Decision.evidence` that they saw."""
    image_ids: tuple[int, ...]
    """The photographs that it rests on. It lapses when all of them have left the visit."""
    overrules: tuple[str, ...] = ()
    patient_key: int | None = None
    """Whom they took the patient to be."""
    follows: datetime | None = None
    """The rank of an earlier word on this patient, where a wrong clock had dated that later than this one."""

    @property
    def rank(self) -> datetime:
        """Orders a patient's signatures as they were given, whatever the clock did between them."""
        return self.follows + datetime.resolution if self.follows else self.signed_at

    @property
    def basis(self) -> str:
        """That of the reason which it gives, if it is for a referral."""
        return f"signature {self.signed_at.isoformat()}"


@dataclass(frozen=True, kw_only=True)
class TrendPoint:
    day: date
    result_id: int
    vcdr: float
    uncertainty: float | None
    """None where a reviewer gave the ratio."""
    risk: float
    camera: str
    """With whatever else makes it compare poorly. Points compare well where this is equal."""


@dataclass(frozen=True, kw_only=True)
class EyeSummary:
    """What a visit shows of one eye."""

    photograph: Photograph | None
    """The one that decides; where none was measured, the last."""
    count: int
    measured: int
    vcdr_range: tuple[float, float] | None
    disagree: bool
    exam: RnflExam | None = None
    baseline: Photograph | None = None
    """The earlier photograph against which a rise is judged."""
    trend: tuple[TrendPoint, ...] = ()
    """Oldest first; the last is this visit's, where it measured the eye. Empty without an earlier one."""


@dataclass(frozen=True, kw_only=True)
class Decision:
    advice: Advice
    reasons: tuple[Reason, ...]
    """Why to refer, or what is missing."""
    cautions: tuple[Caution, ...]
    lifted: tuple[str, ...]
    """For a visit that once referred and no longer does: each former reason, and what lifted it."""
    signatures: tuple[Signature, ...]
    """Those that count, oldest first."""
    evidence: str
    """A hash of what a signature depends on."""
    ended: tuple[str, ...] = ()
    """The `basis` of each signature that has been overtaken. It never signs the visit again."""
    photographs: tuple[Photograph, ...]
    eyes: dict[Eye, EyeSummary]
    asymmetry: float | None
    score: float | None
    """The highest risk score of the photographs that decide."""
    thresholds: Thresholds

    @property
    def day(self) -> date | None:
        return self.photographs[0].day

    @property
    def signature(self) -> Signature | None:
        """None while it is unsigned, and again once new evidence has come."""
        return current_signature(self.signatures, self.evidence, self.advice, self.ended)

    def is_replaced(self, signature: Signature) -> bool:
        """By a later one on the same evidence. Any other that does not sign the visit is outdated."""
        return signature.evidence == self.evidence and signature != self.signatures[-1]

    @property
    def needs_review(self) -> bool:
        return self.signature is None and (self.advice is Advice.REFER or bool(self.cautions))

    @property
    def has_referred(self) -> bool:
        """Now or before."""
        return self.advice is Advice.REFER or bool(self.lifted)

    @property
    def referred_by_clinician_at(self) -> datetime | None:
        """When one last signed for this referral, decided on it, or gave a ratio that calls for it."""
        if self.advice is not Advice.REFER:
            return None
        by_ratio = {reason.image_id for reason in self.reasons if reason.code is not ReasonCode.RISK}
        stands = {reason.basis for reason in self.reasons}
        times = [signature.rank for signature in self.signatures if signature.basis in stands]
        for each in self.photographs:
            if each.image_id in by_ratio:
                times += [review.reviewed_at for review in each.reviews if review.refer or review.vcdr is not None]
        return max(times, default=None)

    @property
    def is_clinicians_referral(self) -> bool:
        return self.referred_by_clinician_at is not None

    @property
    def reason_texts(self) -> list[str]:
        return list(dict.fromkeys(reason.text for reason in self.reasons))

    @property
    def caution_codes(self) -> list[CautionCode]:
        return list(dict.fromkeys(caution.code for caution in self.cautions))

    @property
    def summary(self) -> str:
        """Why this advice, in one line."""
        if self.signature and self.signature.verdict is Signing.DO_NOT_REFER:
            return f"Decided by {self.signature.reviewer}"
        return "; ".join(self.reason_texts) or "Nothing calls for a referral"

    @property
    def asymmetry_text(self) -> str | None:
        return None if self.asymmetry is None else beside(self.asymmetry, self.thresholds.asymmetry)

    @property
    def study_uids(self) -> list[str]:
        return list(dict.fromkeys(photograph.study_uid for photograph in self.photographs))

    def measured(self, eye: Eye) -> Photograph | None:
        """The photograph that decides for the eye."""
        photograph = self.eyes[eye].photograph
        return photograph if photograph and photograph.numbers else None

    def refers_for(self, eye: Eye) -> bool:
        return self.advice is Advice.REFER and any(reason.eye == eye for reason in self.reasons)

    @property
    def referring_image_ids(self) -> set[int]:
        """The photographs on whose account it refers. A reason that names none stands for its eye's, or for all."""
        if self.advice is not Advice.REFER:
            return set()
        shown = {eye: summary.photograph.image_id for eye, summary in self.eyes.items() if summary.photograph}
        named = {reason.image_id or (shown.get(reason.eye) if reason.eye else None) for reason in self.reasons}
        return set(filter(None, named)) or {photograph.image_id for photograph in self.photographs}

    @property
    def eyes_to_retake(self) -> list[Eye]:
        """Those still without a measurement after an attempt has failed."""
        failed = {photograph.eye for photograph in self.photographs if photograph.numbers is None}
        return [eye for eye in EYES if not self.measured(eye) and failed & {eye, None}]


def current_signature(
    signatures: Sequence[Signature], evidence: str, advice: Advice, ended: Collection[str]
) -> Signature | None:
    """The last, if it is for this advice on this evidence, and has been so ever since it was given."""
    fitting = (each for each in signatures[-1:] if (each.evidence, each.advice) == (evidence, advice))
    return next((each for each in fitting if each.basis not in ended), None)


def of_eye(eye: Eye | None, text: str) -> str:
    return f"{EYE_NAMES[eye]}: {text}"


def open_referral(decisions: Sequence[Decision]) -> Decision | None:
    """Of dated visits, oldest first, the latest whose referral no later visit has answered.

    Both eyes found normal answer an automatic referral. Only a signature that came after it answers a clinician's.
    """
    answers: list[Decision] = []
    for decision in reversed(decisions):
        if decision.advice is Advice.NO_REFERRAL:
            # Eyes that may be another person's answer nothing.
            answers += [decision] if RETINA_DOUBTS.isdisjoint(decision.caution_codes) else []
        elif referred_at := decision.referred_by_clinician_at:
            if not any(each.signature and each.signature.rank > referred_at for each in answers):
                return decision
        elif decision.advice is Advice.REFER and not answers:
            return decision
    return None


def leading_decision(decisions: Sequence[Decision]) -> Decision | None:
    """Of a patient's visits, oldest first, the one whose advice stands for the patient."""
    dated = [decision for decision in decisions if decision.day]
    undated = [decision for decision in decisions if not decision.day]
    referring = (decision for decision in reversed(undated) if decision.advice is Advice.REFER)
    return open_referral(dated) or next(referring, None) or next(reversed(dated or undated), None)
