"""The visits that a site can learn from."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from vcdr_dicom.clinical.decision import Advice
from vcdr_dicom.service.context import Context
from vcdr_dicom.store.queries.filters import VisitFilters
from vcdr_dicom.store.queries.paging import stream
from vcdr_dicom.store.queries.visits import find_visits
from vcdr_dicom.store.records.visits import StoredVisit

UNTRUSTED = "without a patient ID, or with the identity in doubt"
UNDER_CARE = "cleared after a clinician had referred the patient, who may only be under care already"


@dataclass(frozen=True)
class Lesson:
    visit: StoredVisit
    is_trusted: bool
    """Whether it is sure whose it is. Doubt in one visit leaves open which are the patient's."""
    follows_referral: bool
    """A clinician referred an earlier visit, so "Do not refer" need not mean that the eyes are healthy."""


def lessons(context: Context, filters: VisitFilters) -> Iterator[Lesson]:
    def every(which: VisitFilters) -> Iterator[StoredVisit]:
        return stream(context.db, lambda conn, after, size: find_visits(conn, which, after, size))

    doubted = {visit.patient_key for visit in every(VisitFilters.model_validate({"only": "doubt"}))}
    referred: dict[int | None, datetime] = {}
    for visit in every(VisitFilters.model_validate({"advice": Advice.REFER})):
        if visit.decision.is_clinicians_referral:
            referred[visit.patient_key] = min(visit.taken_at, referred.get(visit.patient_key, visit.taken_at))
    for visit in every(filters):
        key = visit.patient_key
        yield Lesson(visit, bool(key) and key not in doubted, referred.get(key, visit.taken_at) < visit.taken_at)
