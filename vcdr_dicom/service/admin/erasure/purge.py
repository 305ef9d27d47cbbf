"""The erasure itself: one transaction, then the database's own leftovers."""

from dataclasses import dataclass

from vcdr_dicom.errors import VcdrError
from vcdr_dicom.service.admin.erasure import others
from vcdr_dicom.service.admin.erasure.comments import blank_comments, find_blankings, mentions_of
from vcdr_dicom.service.admin.erasure.exports import Exports, exports_holding
from vcdr_dicom.service.admin.erasure.scope import Scope, Target, find_scope, loose_files
from vcdr_dicom.service.context import Context
from vcdr_dicom.service.identity.holds import check_occupancy, identity_of, renew_hold
from vcdr_dicom.service.outbox.stale import taking_notes
from vcdr_dicom.service.tuning.folders import Visited, remove_from_folders
from vcdr_dicom.service.visits.deciding import Reporting, decide_visits, lock_visits
from vcdr_dicom.service.visits.marks import mark
from vcdr_dicom.settings import Settings
from vcdr_dicom.store import audit
from vcdr_dicom.store.database import Connection
from vcdr_dicom.store.erasure import deleting, finding, marks
from vcdr_dicom.store.identity.changes import Change, ChangeKind
from vcdr_dicom.store.jobs import JobKind, after, is_queued, jobs_of_kind
from vcdr_dicom.store.records.objects import objects_of_results
from vcdr_dicom.store.records.patients import find_patient, lock_id
from vcdr_dicom.store.records.results import standing_results
from vcdr_dicom.store.records.visits import Whose


@dataclass(frozen=True)
class Erased:
    scope: Scope
    folders: list[Visited]
    exports: list[Exports]


def find(context: Context, target: Target) -> tuple[Scope, int]:
    """What `erase` would remove, and how many comments on other patients it would rewrite."""
    loose = loose_files(context)
    with context.db.read() as conn:
        scope = find_scope(conn, target, loose)
        return scope, len(find_blankings(conn, scope, mentions_of(conn, scope)))


def erase(context: Context, target: Target, actor: str, *, compact: bool = True) -> Erased:
    loose = loose_files(context)
    with context.db.write() as conn:
        if target.patient_id:
            lock_id(conn, target.patient_id)
        scope = find_scope(conn, target, loose)
        _check_no_note_waits(conn, context.settings, scope)
        made = finding.changes_of(conn, scope.keys)
        mentions = mentions_of(conn, scope)
        exports = exports_holding(conn, scope.keys[0]) if scope.keys else []
        _remember(conn, scope, made)
        relabelled = others.relabel_moved_files(context, conn, scope, made)
        names = _delete(conn, context.settings, scope, made)
        names += blank_comments(conn, scope, mentions)
        facts = {"instances": sorted(scope.instance_ids), "strays": len(scope.strays), "records": scope.keys}
        audit.record(
            conn, "purged", actor, instance_id=None, result_id=None, patient_key=next(iter(scope.keys), None), **facts
        )
        # Before the commit: after a crash the rows are still there, so running it again finishes the work.
        context.spool.remove(names)
        folders = list(remove_from_folders(conn, scope.keys, scope.instance_ids))
        # A disc crop has no header, so a stray one may be anyone's.
        for file in (*scope.strays, *context.spool.strays.glob("*.jpg")):
            file.unlink(missing_ok=True)
    # These were another patient's only copies until the commit.
    context.spool.remove(relabelled)
    if not context.db.scrub(compact=compact):
        raise VcdrError(
            "the patient is erased, but the database was busy or its disk full, so its file may still hold traces. "
            "Stop the service and run: sqlite3 DATA_DIR/vcdr.sqlite VACUUM"
        )
    return Erased(scope, folders, exports)


def _check_no_note_waits(conn: Connection, settings: Settings, scope: Scope) -> None:
    """It is made from the objects that are about to go, and may be for another patient's file in the PACS."""
    studies = {link.study_uid for link in scope.links}
    waiting = (job for job in jobs_of_kind(conn, JobKind.REJECT) if not job.last_error)
    if taking_notes(settings) and any(job.subject in studies for job in waiting):
        raise VcdrError("a rejection note for this patient's study waits to be made: let the service do that first")


def _remember(conn: Connection, scope: Scope, made: list[Change]) -> None:
    identities = [record.identity for record in scope.records if record.key == scope.records[0].id]
    if scope.target.patient_id and not identities:
        identities = [identity_of(each, scope.target.issuer or "") for each in scope.people if each.patient_id]
    sharing = (each for identity in identities for each in finding.records_with_id(conn, identity.patient_id))
    staying = [each.identity for each in sharing if each.id not in scope.keys and not each.vacated]
    # What fits a patient who stays must not keep their studies out.
    new = {each for identity in identities for each in marks.patient_marks(identity)}
    new -= {each for identity in staying for each in marks.patient_marks(identity)}
    going = scope.instance_ids
    for header in scope.people:
        in_study = standing_results(conn, study_uid=header.study_uid)
        is_shared = any(each.instance_id not in going and each.patient_id == header.patient_id for each in in_study)
        # Our own objects bear the name too, and a backfill would no longer know them.
        own = [link.id for link in scope.links if link.sop_instance_uid == header.sop_instance_uid]
        uids = [item.sop_instance_uid for item in objects_of_results(conn, own)] if is_shared else [header.study_uid]
        new |= {marks.uid_mark(uid, header.patient_id) for uid in (header.sop_instance_uid, *uids)}
    if scope.target.study_uid:
        new.add(marks.uid_mark(scope.target.study_uid, ""))
    for move in made:
        if move.kind == ChangeKind.MOVE and move.study_uid and not move.undone_at:
            source = find_patient(conn, move.patient_key)
            new.add(marks.uid_mark(move.study_uid, source.patient_id if source else ""))
    marks.remember(conn, new)


def _delete(conn: Connection, settings: Settings, scope: Scope, made: list[Change]) -> list[str | None]:
    """Returns the names of the files that are to go."""
    neighbours = _neighbours(conn, scope, made)
    for whose in neighbours:
        # A signature follows its photograph when the new owner's visits are decided, and is read from the old one's.
        if is_queued(conn, JobKind.DECIDE, str(whose)):
            lock_visits(conn, whose)
            decide_visits(conn, settings, whose, Reporting(quiet_until=after(settings.study_quiet_seconds)))
    others.keep_removal_notices(conn, scope)
    others.list_reports_to_withdraw(conn, scope)
    deleting.hand_over(conn, scope.links)
    deleting.keep_moves(conn, made, scope.keys)
    names = [name for whose in neighbours for name in others.drop_reports_showing(conn, scope, whose)]
    names += deleting.delete_files(conn, scope.instance_ids)
    for key in reversed(scope.keys):
        names += deleting.delete_all_of(conn, Whose(key))
    for whose in neighbours:
        if whose.patient_key is None and not finding.links_of(conn, whose):
            names += deleting.delete_all_of(conn, whose)
            continue
        if any(link.whose == whose and link.superseded_by is None for link in scope.links):
            mark(conn, settings, whose)
            decide_visits(conn, settings, whose, Reporting(quiet_until=after(settings.study_quiet_seconds)))
        deleting.delete_closed_visits(conn, whose, {link.id for link in scope.links})
        check_occupancy(conn, settings, whose.patient_key)
    for record in scope.records:
        renew_hold(conn, settings, record)
    return names


def _neighbours(conn: Connection, scope: Scope, made: list[Change]) -> list[Whose]:
    """Those who have had, or now have, a picture that was once filed under this patient."""
    found = {each.whose for link in scope.links for each in (link, finding.standing_version(conn, link))}
    found |= {Whose(key) for change in made for key in (change.patient_key, change.to_patient_key) if key}
    found |= {Whose(None, change.study_uid) for change in made if change.study_uid and not change.patient_key}
    return sorted((each for each in found if each.patient_key not in scope.keys and each != Whose(None)), key=str)
