"""Taking an erased patient out of what stays because it is somebody else's."""

import hashlib
import re
from collections.abc import Collection

from vcdr_dicom.clinical.identity.people import Patient
from vcdr_dicom.dicom.read.header import Header
from vcdr_dicom.dicom.read.parsing.values import display_name
from vcdr_dicom.dicom.write.relabel import relabelled
from vcdr_dicom.service.admin.erasure.scope import Scope
from vcdr_dicom.service.context import Context
from vcdr_dicom.store.database import Connection
from vcdr_dicom.store.erasure import deleting
from vcdr_dicom.store.identity.changes import Change, ChangeKind
from vcdr_dicom.store.identity.versions import filed_header
from vcdr_dicom.store.records.instances import find_instance, header_of
from vcdr_dicom.store.records.messages import messages_of, versions_of
from vcdr_dicom.store.records.notices import NoticeKind, notices_of_kinds, notify
from vcdr_dicom.store.records.objects import Staleness
from vcdr_dicom.store.records.patients import find_patient
from vcdr_dicom.store.records.results import standing_results
from vcdr_dicom.store.records.visits import Whose, find_visit

_ERASED = "Patient since erased. "


def relabel_moved_files(context: Context, conn: Connection, scope: Scope, made: Collection[Change]) -> list[str | None]:
    """A study that was moved away by hand still has this patient's name in its files. Returns the old files' names."""
    old_names = []
    studies = {change.study_uid for change in made if change.kind == ChangeKind.MOVE and change.study_uid}
    standing = [result for study_uid in sorted(studies) for result in standing_results(conn, study_uid=study_uid)]
    for result in (each for each in standing if each.instance_id not in scope.instance_ids):
        filed, instance = filed_header(conn, result.instance_id), find_instance(conn, result.instance_id)
        if not (filed and instance and names_one_of(filed, scope.records)):
            continue
        if (header := header_of(conn, instance.id)) == filed:
            continue
        content = instance.path and relabelled(context.spool.path(instance.path), filed, header)
        if content:
            file = {"sha256": hashlib.sha256(content).hexdigest(), "size_bytes": len(content)}
            deleting.replace_file(conn, instance.id, path=context.spool.write(content), **file)
        else:
            deleting.replace_file(conn, instance.id, path=None)
        old_names.append(instance.path)
    return old_names


def keep_removal_notices(conn: Connection, scope: Scope) -> None:
    """What lies in the PACS under a wrong name, or shows another's eye, has still to be removed from there."""
    going, own_ids = scope.instance_ids, {record.patient_id for record in scope.records[:1]}
    for notice in notices_of_kinds(conn, [NoticeKind.REMOVE_FROM_PACS], None):
        owner = find_patient(conn, notice.patient_key)
        is_theirs = notice.patient_key in scope.keys
        is_under_own_id = is_theirs and owner and owner.patient_id in own_ids
        if (is_under_own_id or not owner) and notice.instance_id in scope.headers:
            continue
        named = [each for each in scope.records if is_theirs or not (owner and _label(owner) == _label(each))]
        message = notice.message
        for record in named:
            # The name may since have been amended.
            name = r".*?" if is_theirs else re.escape(display_name(record.name) or "no name")
            message = re.sub(rf"^Patient {re.escape(record.patient_id)} \({name}\)\. ", _ERASED, message)
        if is_theirs or notice.instance_id in going or message != notice.message:
            instance_id = None if notice.instance_id in going else notice.instance_id
            deleting.rewrite_notice(conn, notice.id, message, None if is_theirs else notice.patient_key, instance_id)


def list_reports_to_withdraw(conn: Connection, scope: Scope) -> None:
    """A wrong report stays in a record system if its withdrawal is erased before it has got through."""
    newest = {(each.destination, each.report_id): each for key in scope.keys for each in messages_of(conn, key)}
    for (destination, report_id), last in newest.items():
        visit = find_visit(conn, last.visit_id)
        is_wrong = last.advice is None or last.stale or not (visit and visit.advice)
        is_there = any(each.may_be_there for each in versions_of(conn, destination, report_id))
        if is_wrong and is_there and not (last.advice is None and last.arrived):
            message = f"{_ERASED}Withdraw report {report_id} in {destination} by hand: it no longer stands."
            notify(conn, NoticeKind.REMOVE_FROM_RECORD, message)


def drop_reports_showing(conn: Connection, scope: Scope, whose: Whose) -> list[str | None]:
    """Those made for `whose` while this patient's pictures were filed there. Returns their files' names."""
    misfiled = [link for link in scope.links if link.whose == whose]
    successors = {link.id: link for link in scope.links}
    # Version 0.2.0 marked nothing as stale, so the times have to tell.
    stays = [(link, successors.get(link.superseded_by or 0)) for link in misfiled]
    withdrawals = {each.object_id for each in messages_of(conn, whose.patient_key) if each.advice is None}
    showing = [
        item
        for item in deleting.reports_of(conn, whose)
        if item.id not in withdrawals
        if item.stale == Staleness.WRONG_PATIENT
        or any(
            item.study_uid == link.study_uid and link.created_at <= item.created_at <= (later or item).created_at
            for link, later in stays
        )
    ]
    deleting.release_files(conn, [item.id for item in showing])
    return [item.path for item in showing]


def names_one_of(header: Header, records: Collection[Patient]) -> bool:
    return any(
        header.patient_id == record.patient_id and header.birth_date in (None, record.birth_date) for record in records
    )


def _label(record: Patient) -> tuple[str, str]:
    return record.patient_id, record.name
