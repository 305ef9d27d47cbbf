"""Taking an erased patient's name and ID out of comments on other patients, and out of all that repeats those."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial

from vcdr_dicom.clinical.identity.mentions import Mentions
from vcdr_dicom.clinical.identity.names import words_of
from vcdr_dicom.service.admin.erasure.others import names_one_of
from vcdr_dicom.service.admin.erasure.scope import Scope
from vcdr_dicom.service.identity.corrections import tell
from vcdr_dicom.service.outbox.stale import removal_lines
from vcdr_dicom.service.visits.deciding import lock_visits
from vcdr_dicom.service.visits.marks import arm_report
from vcdr_dicom.service.visits.reissue import queue_reissue
from vcdr_dicom.store.database import Connection
from vcdr_dicom.store.erasure import comments as stored
from vcdr_dicom.store.erasure.comments import Comment
from vcdr_dicom.store.erasure.deleting import release_files
from vcdr_dicom.store.erasure.finding import records_with_id
from vcdr_dicom.store.jobs import JobKind, is_queued
from vcdr_dicom.store.records.messages import drop_messages, messages_carrying
from vcdr_dicom.store.records.objects import (
    ARRIVED,
    MESSAGE_KINDS,
    Staleness,
    StoredObject,
    deliveries_of_objects,
    mark_stale,
    objects_of_results,
)
from vcdr_dicom.store.records.patients import find_patient
from vcdr_dicom.store.records.results import find_result
from vcdr_dicom.store.records.visits import Whose, decisions_of

_NAMED = "A comment named another patient, who has since been erased. Wait for the new report without that name."


@dataclass(frozen=True)
class Blanking:
    comment: Comment
    text: str
    """As it is to read."""


def mentions_of(conn: Connection, scope: Scope) -> Mentions:
    """An earlier version of their picture may bear a stranger's name, and their ID may be a stranger's too."""
    headers = [each for each in scope.people if names_one_of(each, scope.records)]
    if not scope.records:
        headers = [each for each in scope.people if each.patient_id == (scope.target.patient_id or "")]
    names = {*(each.name for each in scope.records), *(each.patient_name for each in headers)} - {""}
    ids = {each.patient_id for each in scope.records} or {scope.target.patient_id or ""}
    shared = {
        each.patient_id
        for patient_id in ids
        for each in records_with_id(conn, patient_id)
        if each.id not in scope.keys and not each.vacated
    }
    surnames = {word for name in names for word in words_of(name.partition("^")[0])}
    return Mentions(
        names=names,
        ids=ids - shared,
        birth_dates=set(filter(None, (each.birth_date for each in scope.records or headers))),
        own_surnames={word for word in surnames if not stored.is_another_patients_word(conn, word, scope.keys)},
    )


def find_blankings(conn: Connection, scope: Scope, mentions: Mentions) -> list[Blanking]:
    going = {*map(Whose, scope.keys), Whose(None, scope.target.study_uid)}
    # Only the few that may mention them need their own patient's name.
    likely = [each for each in stored.all_comments(conn) if mentions.blanked(each.text) != each.text]
    found = (Blanking(each, mentions.blanked(each.text, _name(conn, each.whose))) for each in likely)
    return [each for each in found if each.text != each.comment.text and each.comment.whose not in going]


def blank_comments(conn: Connection, scope: Scope, mentions: Mentions) -> list[str | None]:
    """Call it once their own rows have gone. Returns the names of the files that are to go."""
    blankings = find_blankings(conn, scope, mentions)
    printed: dict[int, StoredObject] = {}
    for blanking in blankings:
        comment = blanking.comment
        results = stored.results_of_picture(conn, comment.image_id) if comment.image_id else []
        # A picture's reviews have followed it through moves and merges.
        owners = {Whose.of(each.patient_key, each.study_uid) for key in results if (each := find_result(conn, key))}
        rewrite = partial(_replaced, blanking)
        for whose in sorted({comment.whose, *owners}, key=str):
            lock_visits(conn, whose)
            printed |= {item.id: item for item in _reports_with(conn, whose, comment)}
            stored.rewrite_decisions(conn, whose, rewrite)
        printed |= {item.id: item for item in objects_of_results(conn, results) if item.created_at >= comment.made_at}
        stored.rewrite_comment(conn, comment, blanking.text)
    return _replace(conn, printed.values())


def _name(conn: Connection, whose: Whose) -> str:
    patient = find_patient(conn, whose.patient_key)
    return patient.name if patient else ""


def _replaced(blanking: Blanking, text: str) -> str:
    return blanking.text if text == blanking.comment.text else text


def _reports_with(conn: Connection, whose: Whose, comment: Comment) -> Iterator[StoredObject]:
    """Those of the visits that have had the comment. One that is being drawn starts afresh."""
    for visit_id in stored.visits_with_numbers(conn, whose):
        had = [
            decision
            for _, decision in decisions_of(conn, visit_id)
            if visit_id == comment.visit_id or comment.image_id in {each.image_id for each in decision.photographs}
        ]
        made = stored.made_since(conn, {uid for each in had for uid in each.study_uids}, comment.made_at)
        # Version 0.2.0 made reports for no visit.
        reports = [item for item in made if item.result_id is None and item.visit_id in (visit_id, None)]
        pages = {item.sop_instance_uid for item in reports}
        carrying = messages_carrying(conn, pages)
        drop_messages(conn, carrying)
        if reports or (had and is_queued(conn, JobKind.REPORT, str(visit_id))):
            arm_report(conn, visit_id, None)
        # A message that carries no page is a withdrawal, which has to get through.
        told = {each.object_id for each in carrying}
        yield from (item for item in reports if item.kind not in MESSAGE_KINDS or item.id in told)


def _replace(conn: Connection, items: Collection[StoredObject]) -> list[str | None]:
    """No rejection note asks for a report's removal: a destination for signed ones might be left without a referral."""
    release_files(conn, [item.id for item in items])
    mark_stale(conn, [item.id for item in items if item.result_id and not item.stale], Staleness.REPLACED)
    for result_id in sorted({item.result_id for item in items if item.result_id}):
        if result := find_result(conn, result_id):
            queue_reissue(conn, result)
    for key in dict.fromkeys(item.patient_key for item in items):
        theirs = [item.id for item in items if item.patient_key == key and item.kind not in MESSAGE_KINDS]
        if sent := [row for row in deliveries_of_objects(conn, theirs) if row.state in ARRIVED]:
            tell(conn, find_patient(conn, key), _NAMED, removal_lines(sent), None)
    return [*(item.path for item in items), *stored.release_returned_copies(conn, items)]
