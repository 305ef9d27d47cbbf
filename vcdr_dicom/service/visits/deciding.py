"""Deciding all of a patient's visits again, and storing what has changed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum, auto

from vcdr_dicom.clinical.decide import decide
from vcdr_dicom.clinical.decision import Advice, Decision, ReasonCode, Signature
from vcdr_dicom.clinical.oct.matching import agree
from vcdr_dicom.clinical.visit import Visit
from vcdr_dicom.clock import is_recent
from vcdr_dicom.errors import Conflict
from vcdr_dicom.service.context import Context
from vcdr_dicom.service.outbox.messages.offers import review_messages
from vcdr_dicom.service.visits.gather import Gathered, gather
from vcdr_dicom.service.visits.marks import FOR_TABLE, arm_report, mark
from vcdr_dicom.service.visits.retinas import compare_retinas, note_doubts
from vcdr_dicom.settings import Settings
from vcdr_dicom.store import audit
from vcdr_dicom.store.database import Connection, serialise
from vcdr_dicom.store.jobs import Job, JobKind, Priority, is_queued, unqueue
from vcdr_dicom.store.records import visits as stored
from vcdr_dicom.store.records.notices import NoticeKind, clear_spent_notices, notify
from vcdr_dicom.store.records.patients import find_patient
from vcdr_dicom.store.records.results import mark_referred
from vcdr_dicom.store.records.visits import StoredVisit, Whose

OUTDATED = (
    "The newest report of some visits gives other advice than now stands. `vcdr visits --only outdated` lists them, "
    "and `vcdr reanalyze --reports` sends new ones."
)


class Send(Enum):
    """For which changes of a decision a new report goes out."""

    ANY_CHANGE = auto()
    AFTER_TABLE = auto()
    """Any change to a recent visit; for an older one, other advice or the loss of an exam that its report shows."""
    NEW_ADVICE = auto()
    NOTHING = auto()


@dataclass(frozen=True)
class Reporting:
    send: Send = Send.ANY_CHANGE
    quiet_until: datetime | None = None
    priority: int = Priority.LIVE


def decide_marked(context: Context, job: Job) -> None:
    """The step for what `marks.mark` queues."""
    whose = Whose(job.patient_key, job.payload["study_uid"])
    send = Send.AFTER_TABLE if job.payload.get(FOR_TABLE) else Send.ANY_CHANGE
    reporting = Reporting(send, datetime.fromisoformat(job.payload["quiet_until"]), job.priority)
    compare_retinas(context, whose)
    with context.finishing(job) as conn:
        lock_visits(conn, whose)
        decide_visits(conn, context.settings, whose, reporting)


def lock_visits(conn: Connection, whose: Whose) -> None:
    serialise(conn, f"visits of {whose}")


def decide_visits(
    conn: Connection, settings: Settings, whose: Whose, reporting: Reporting, *, afresh: bool = False
) -> None:
    """Call `lock_visits` first. `afresh` disregards the decisions that stand."""
    if reporting.send is not Send.ANY_CHANGE and is_queued(conn, JobKind.DECIDE, str(whose)):
        # Deciding now takes in the change that is waiting, too, and that one has to be sent.
        reporting = replace(reporting, send=Send.ANY_CHANGE)
    standing = {visit.id: visit for visit in stored.visits_of(conn, whose)}
    gathered = gather(conn, settings, whose, [] if afresh else [visit.decision for visit in standing.values()])
    decided = _decide_each(conn, settings, whose, gathered, standing, afresh)
    for position, (visit_id, decision) in enumerate(decided):
        old = standing.get(visit_id)
        if old is None or old.decision != decision:
            _store(conn, whose, visit_id, decision, old, gathered, reporting)
        needs_retake = _needs_retake(decision, [later for _, later in decided[position + 1 :]])
        if needs_retake != bool(old and old.needs_retake):
            stored.update_visit(conn, visit_id, needs_retake=needs_retake)
        _mark_results(conn, decision, gathered)
    note_doubts(conn, whose, {key: visit.decision for key, visit in standing.items()}, dict(decided))
    if gathered.lacks_comparisons and reporting.send is not Send.NOTHING:
        mark(conn, settings, whose, reporting.priority)
    for visit_id in standing.keys() - dict(decided).keys():
        unqueue(conn, JobKind.REPORT, str(visit_id))
        stored.close_visit(conn, visit_id)
        audit.record(conn, "visit_closed", audit.SYSTEM, patient_key=whose.patient_key, visit=visit_id)
    review_messages(conn, whose, reporting.priority)


def automatic_decision(conn: Connection, settings: Settings, whose: Whose, image_id: int) -> Decision:
    """What the product alone, with no reviewer's word, advises for the visit that holds this picture."""
    history: list[Decision] = []
    standing = [visit.decision for visit in stored.visits_of(conn, whose)]
    for visit in gather(conn, settings, whose, standing, unreviewed=True).visits:
        history.append(decide(visit, _earlier(visit, history), settings.thresholds))
        if any(photograph.image_id == image_id for photograph in visit.photographs):
            return history[-1]
    raise Conflict("A photograph has just been moved or withdrawn. Look at the visit again.")


def _decide_each(
    conn: Connection,
    settings: Settings,
    whose: Whose,
    gathered: Gathered,
    standing: dict[int, StoredVisit],
    afresh: bool,
) -> list[tuple[int, Decision]]:
    """A visit keeps its number while it keeps its first photographs. Signatures follow the photographs."""
    links = stored.last_visits_of_images(conn, [result.image_id for result in gathered.results.values()])
    signed = stored.signatures_by_visit(conn, sorted(set(links.values())))
    decided: dict[int, Decision] = {}
    thresholds = settings.thresholds

    def is_theirs(signature: Signature) -> bool:
        key = signature.patient_key
        return key in (None, whose.patient_key) or bool(
            (record := find_patient(conn, key)) and record.key == whose.patient_key
        )

    for visit in gathered.visits:
        image_ids = [photograph.image_id for photograph in visit.photographs]
        sources = list(dict.fromkeys(links[image_id] for image_id in image_ids if image_id in links))
        own = [source for source in sources if source in standing]
        visit_id = next((source for source in own if source not in decided), None)
        visit_id = visit_id or stored.add_visit(conn, whose, visit.photographs[0])
        if joining := [image_id for image_id in image_ids if links.get(image_id) != visit_id]:
            stored.link_images(conn, visit_id, joining)
        signatures = {each.signature.basis: each.signature for each in signed[visit_id]}
        for source, each in ((key, each) for key in sources for each in signed[key]):
            if each.signature.basis not in signatures and set(each.signature.image_ids) & set(image_ids):
                # A comment on one patient does not follow the photographs to another.
                signature = each.signature if is_theirs(each.signature) else replace(each.signature, comment="")
                if _had_ended(conn, signature, source):
                    signature = replace(signature, evidence="")
                stored.add_signature(conn, visit_id, replace(each, signature=signature))
                signatures[signature.basis] = signature
        # "Do not refer" weighs a person's history, so it sets nothing aside for another.
        in_force = (each if is_theirs(each) else replace(each, overrules=()) for each in signatures.values())
        visit = replace(
            visit,
            signatures=sorted(in_force, key=lambda signature: signature.rank),
            previous=[] if afresh else [standing[source].decision for source in own],
        )
        decided[visit_id] = decide(visit, _earlier(visit, list(decided.values())), thresholds)
    return list(decided.items())


def _had_ended(conn: Connection, signature: Signature, visit_id: int) -> bool:
    """Not so where its visit was only filed elsewhere for a time, and an undo brings that back whole."""
    visit = stored.find_visit(conn, visit_id)
    return bool(visit and visit.patient_key == signature.patient_key and signature.basis in visit.decision.ended)


def _earlier(visit: Visit, decisions: list[Decision]) -> list[Decision]:
    return decisions if visit.patient_key else []


def _store(
    conn: Connection,
    whose: Whose,
    visit_id: int,
    decision: Decision,
    old: StoredVisit | None,
    gathered: Gathered,
    reporting: Reporting,
) -> None:
    if _is_news(conn, decision, old, reporting.send):
        arm_report(conn, visit_id, reporting.quiet_until, reporting.priority)
    received_at = gathered.results[decision.photographs[0].result_id].received_at
    decision_id = stored.add_decision(conn, visit_id, decision, received_at)
    if old and old.reported_advice:
        note_reported(conn, visit_id, old.reported_advice, decision.advice)
    facts = {"visit": visit_id, "decision": decision_id, "advice": decision.advice, "was": old and old.advice}
    audit.record(
        conn, "decided", audit.SYSTEM, instance_id=None, result_id=None, patient_key=whose.patient_key, **facts
    )


def _is_news(conn: Connection, decision: Decision, old: StoredVisit | None, send: Send) -> bool:
    if old is None or decision.advice != old.advice:
        return send is not Send.NOTHING
    if send is Send.AFTER_TABLE and not is_recent(decision.day):
        # A report that is being drawn must start afresh, and one that waits costs nothing more.
        return is_queued(conn, JobKind.REPORT, str(old.id)) or _loses_reported_exam(conn, decision, old)
    return send in (Send.ANY_CHANGE, Send.AFTER_TABLE) and _as_printed(decision) != _as_printed(old.decision)


def _loses_reported_exam(conn: Connection, decision: Decision, old: StoredVisit) -> bool:
    def loses_one_of(earlier: Decision) -> bool:
        exams = ((summary.exam, decision.eyes[eye].exam) for eye, summary in earlier.eyes.items())
        return any(was and not (now and now.exam_date == was.exam_date and agree(was, now)) for was, now in exams)

    return loses_one_of(old.decision) and loses_one_of(stored.reported_decision(conn, old.id))


def _as_printed(decision: Decision) -> Decision:
    """Without those details of earlier visits' photographs that change with a mended name or an acceptance."""
    eyes = {
        eye: replace(
            summary,
            baseline=summary.baseline
            and replace(summary.baseline, result_id=0, study_uid="", reviews=(), was_accepted=False),
            trend=tuple(replace(point, result_id=0) for point in summary.trend),
        )
        for eye, summary in decision.eyes.items()
    }
    return replace(decision, eyes=eyes)


def note_reported(conn: Connection, visit_id: int, reported: str, advice: Advice) -> None:
    """Keep what the PACS was last told. Where that is wrong and no report is on its way, tell an administrator."""
    outdated = reported != advice and not is_queued(conn, JobKind.REPORT, str(visit_id))
    if outdated:
        clear_spent_notices(conn)  # So that the notice has today's date, and is in the audit log.
    stored.update_visit(conn, visit_id, reported_advice=reported, report_outdated=outdated)
    if outdated:
        notify(conn, NoticeKind.REPORTS_OUTDATED, OUTDATED)


def _needs_retake(decision: Decision, later: Sequence[Decision]) -> bool:
    wanted = (eye for eye in decision.eyes_to_retake if not any(each.day and each.measured(eye) for each in later))
    return decision.advice is not Advice.NO_REFERRAL and any(wanted)


def _mark_results(conn: Connection, decision: Decision, gathered: Gathered) -> None:
    """So that an index finds, among the results, those on whose account a visit refers."""
    asymmetric = {reason.image_id for reason in decision.reasons if reason.code is ReasonCode.ASYMMETRY}
    referred = decision.referring_image_ids
    for photograph in decision.photographs:
        result = gathered.results[photograph.result_id]
        marks = photograph.image_id in referred or result.refer, photograph.image_id in asymmetric
        if marks != (result.referred, result.refer_by_asymmetry):
            mark_referred(conn, result.id, referred=marks[0], by_asymmetry=marks[1])
