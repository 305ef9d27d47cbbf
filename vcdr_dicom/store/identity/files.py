"""What is filed under a record, and which records wait for a person."""

from sqlalchemy import Connection

from vcdr_dicom.analysis.findings import Status
from vcdr_dicom.clinical.identity.people import Patient
from vcdr_dicom.store.queries.paging import unindexed
from vcdr_dicom.store.records.patients import PATIENTS
from vcdr_dicom.store.records.results import StoredResult, results_where
from vcdr_dicom.store.rows import read_all
from vcdr_dicom.store.schema.core import patients, results
from vcdr_dicom.store.schema.indexes import STANDS

_COUNTS = unindexed(STANDS & ((results.c.status != Status.SKIPPED) | results.c.withdrawn))


def filed_under(conn: Connection, patient_key: int) -> list[StoredResult]:
    """Photographs, OCT exams and unreadable files, the withdrawn ones included."""
    return results_where(conn, results.c.patient_key == patient_key, _COUNTS)


def filed_in_study(conn: Connection, study_uid: str) -> list[StoredResult]:
    """As `filed_under`, of every patient."""
    return results_where(conn, results.c.study_uid == study_uid, _COUNTS)


def filed_as(conn: Connection, sop_instance_uid: str) -> list[StoredResult]:
    return results_where(conn, results.c.sop_instance_uid == sop_instance_uid, _COUNTS)


def records_with_id(conn: Connection, patient_id: str) -> list[Patient]:
    """Of every issuer, be they merged or empty."""
    return read_all(conn, Patient, PATIENTS.where(patients.c.patient_id == patient_id))


def held_ids(conn: Connection) -> list[Patient]:
    """One held record for each issuer and ID, the oldest first."""
    held = read_all(conn, Patient, PATIENTS.where(patients.c.held, unindexed(patients.c.merged_into.is_(None))))
    return list({(each.issuer, each.patient_id): each for each in sorted(held, key=lambda each: each.id)}.values())
