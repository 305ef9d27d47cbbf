"""Proposing a risk threshold for each camera, from stored scores and clinicians' verdicts."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass

from vcdr_dicom.analysis.options import device_key
from vcdr_dicom.clinical.decision import Decision
from vcdr_dicom.clinical.evidence import Photograph
from vcdr_dicom.clinical.eyes import deciding_photographs, numbers_of
from vcdr_dicom.clinical.labels import once_referred, visit_referral
from vcdr_dicom.clinical.reasons import find_reasons
from vcdr_dicom.clinical.review import Verdict
from vcdr_dicom.errors import Conflict
from vcdr_dicom.service.context import Context
from vcdr_dicom.service.results.reader import Reader
from vcdr_dicom.service.tuning.visits import UNDER_CARE, UNTRUSTED, lessons
from vcdr_dicom.service.visits.deciding import automatic_decision
from vcdr_dicom.stats.referrals import LEAST_PATIENTS, LEAST_SAMPLE, Outcome, Referrals, ScoredVisit
from vcdr_dicom.store.queries.filters import VisitFilters
from vcdr_dicom.store.queries.results import known_devices
from vcdr_dicom.store.records.visits import StoredVisit

_ALSO_SHOWN = (-0.1, -0.05, 0.05, 0.1, 0.15)


@dataclass(frozen=True, kw_only=True)
class Proposal:
    camera: str
    """Empty for photographs that name none."""
    visits: int
    referred_by_clinicians: int
    cleared_by_clinicians: int
    in_force: float
    proposed: float | None
    """None where the one in force should stay."""
    too_few_cases: bool
    only_referrals_reviewed: bool
    remarks: list[str]
    outcomes: list[Outcome]


@dataclass(frozen=True)
class Proposals:
    cameras: list[Proposal]
    left_out: Counter[str]
    """Visits, by the reason."""
    unseen: list[str]
    """Cameras of the settings, of which nothing is stored."""


def propose_thresholds(
    context: Context, reader: Reader, filters: VisitFilters, *, sensitivity: float, specificity: float
) -> Proposals:
    reader.note("viewed", "thresholds", filters)
    analyser = context.analyser
    left_out: Counter[str] = Counter()
    names: dict[str, str] = {}
    by_camera = defaultdict(list)
    for lesson in lessons(context, filters):
        visit = lesson.visit
        if (automatic := _unreviewed(context, visit)) is None:
            left_out["changed since they were last decided"] += 1
            continue
        photographs = [each for each in deciding_photographs(automatic.photographs) if each.numbers]
        cameras = {device_key(each.device): each.device for each in photographs}
        if not (lesson.is_trusted and visit.patient_key):
            left_out[UNTRUSTED] += 1
        elif not photographs:
            left_out["with no measurement"] += 1
        elif any(each.model_hash != analyser.provenance.model_hash for each in photographs):
            left_out["scored by other models (see `vcdr reanalyze`)"] += 1
        elif len(cameras) > 1:
            left_out["by more than one camera"] += 1
        elif lesson.follows_referral and visit_referral(visit.decision) is False:
            left_out[UNDER_CARE] += 1
        else:
            [(key, name)] = cameras.items()
            _, vcdr_threshold = analyser.thresholds_for(names.setdefault(key, name))
            by_camera[key].append(_scored(visit.patient_key, visit.decision, automatic, photographs, vcdr_threshold))
    with context.db.read() as conn:
        stored = set(map(device_key, known_devices(conn)))
    proposals = [
        _proposal(names[key], Referrals(own), analyser.thresholds_for(key)[0], sensitivity, specificity)
        for key, own in sorted(by_camera.items())
    ]
    unseen = [each.name for each in context.settings.analysis.cameras if device_key(each.name) not in stored]
    return Proposals(proposals, left_out, unseen)


def _unreviewed(context: Context, visit: StoredVisit) -> Decision | None:
    """With the product's own numbers: a reviewer's ratio that refers is no referral that the product found."""
    photographs = visit.decision.photographs
    if not any(review.verdict is not Verdict.ACCEPTED for each in photographs for review in each.reviews):
        return visit.decision
    with suppress(Conflict), context.db.read() as conn:
        return automatic_decision(conn, context.settings, visit.whose, photographs[0].image_id)
    return None


def _scored(
    patient_key: int, decision: Decision, automatic: Decision, photographs: list[Photograph], vcdr_threshold: float
) -> ScoredVisit:
    # Without photographs, these are the reasons that no camera's threshold bears on.
    reasons = find_reasons((), automatic.eyes, automatic.thresholds, in_doubt=False)
    numbers = [numbers_of(each) for each in photographs]
    return ScoredVisit(
        patient=patient_key,
        score=max(each.risk for each in numbers),
        refers_anyway=bool(reasons) or any(each.vcdr >= vcdr_threshold for each in numbers),
        was_referred=bool(reasons) or any(each.thresholds_reached for each in photographs) or once_referred(decision),
        verdict=visit_referral(decision),
    )


def _proposal(camera: str, referrals: Referrals, in_force: float, sensitivity: float, specificity: float) -> Proposal:
    best = referrals.propose(in_force, sensitivity=sensitivity, specificity=specificity)
    remarks = []
    if not referrals.has_enough:
        remarks.append(
            f"Too few cases: a proposal needs {LEAST_PATIENTS} patients whom clinicians referred, and as many cleared."
        )
    is_one_sided = not referrals.is_sampled and bool(referrals.referred + referrals.cleared)
    if is_one_sided:
        remarks.append(
            f"{'Mostly' if referrals.sampled else 'Only'} referrals were reviewed, so what is missed is unknown, and "
            f"no lower threshold can be judged. Have {LEAST_SAMPLE} or more other visits signed, chosen at random."
        )
    if referrals.has_enough and best == in_force:
        remarks.append("No other threshold does better within the sensitivity and specificity asked for.")
    if best != in_force and not camera:
        remarks.append("These photographs name no camera, so only `risk_threshold` under [analysis] applies to them.")
    shown = {in_force, best, *(round(in_force + step, 2) for step in _ALSO_SHOWN if in_force + step > 0)}
    return Proposal(
        camera=camera,
        visits=referrals.visits,
        referred_by_clinicians=referrals.referred,
        cleared_by_clinicians=referrals.cleared,
        in_force=in_force,
        proposed=None if best == in_force else best,
        too_few_cases=not referrals.has_enough,
        only_referrals_reviewed=is_one_sided,
        remarks=remarks,
        outcomes=[referrals.at(threshold) for threshold in sorted(shown)],
    )
