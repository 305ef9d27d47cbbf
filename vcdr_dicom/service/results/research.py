"""The pseudonymised export for research."""

import hmac
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from pydantic import BaseModel, create_model

from vcdr_dicom.analysis.findings import NOTICE
from vcdr_dicom.analysis.geometry.measure import DECIMALS
from vcdr_dicom.clinical.oct.exam import QUANTITIES, RnflExam
from vcdr_dicom.clinical.oct.sectors import SECTOR_RATIOS, sector_ratios
from vcdr_dicom.service.context import Context
from vcdr_dicom.service.results.reader import Reader, owners
from vcdr_dicom.service.results.records import Measures
from vcdr_dicom.store.database import Connection
from vcdr_dicom.store.queries.filters import ResultFilters
from vcdr_dicom.store.queries.paging import Page
from vcdr_dicom.store.queries.results import first_photographs_at, results_by_patient
from vcdr_dicom.store.records.oct import paired_exams
from vcdr_dicom.store.records.results import StoredResult

OLDEST_AGE = 90
"""Greater ages are rare enough to single a person out."""


class _Subject(BaseModel):
    subject: str
    image: str
    day: int
    age_years: int | None
    sex: str | None


_RNFL_FIELDS: dict[str, Any] = {
    "rnfl_days_later": (int | None, None),
    "rnfl_source": (str | None, None),
    "rnfl_read_by_ocr": (bool | None, None),
    **dict.fromkeys(QUANTITIES, (float | None, None)),
}
# These come last, since programs may count the columns before them.
_LAST_FIELDS: dict[str, Any] = {**dict.fromkeys(SECTOR_RATIOS, (float | None, None)), "turned_deg": (int | None, None)}
ResearchRow = create_model(
    "ResearchRow", __base__=(Measures, _Subject), **_RNFL_FIELDS, notice=(str, NOTICE), **_LAST_FIELDS
)


def research_rows(
    context: Context, reader: Reader, filters: ResultFilters, key: bytes, *, linkable: bool
) -> Iterator[BaseModel]:
    """One for each analysed photograph of a known patient. The same `key` gives the same pseudonyms."""

    def read(
        conn: Connection, filters: ResultFilters, after: str | None, size: int
    ) -> Page[tuple[StoredResult, BaseModel]]:
        page = results_by_patient(conn, filters, after, size)
        known = [(row, row.patient_key) for row in page.items if row.patient_key]
        first = first_photographs_at(conn, sorted({whose for _, whose in known}))
        exams = paired_exams(conn, [row.id for row in page.items], context.settings.pairing_window_days)
        rows = [(row, _row(row, key, first[whose], exams.get(row.id))) for row, whose in known if whose in first]
        return Page(rows, page.next)

    pairs = reader.export("research", filters, read, lambda batch: owners(row for row, _ in batch), linkable=linkable)
    return (exported for _, exported in pairs)


def _row(result: StoredResult, key: bytes, first_at: datetime, exam: RnflExam | None) -> BaseModel:
    day, born = result.acquired_at.date(), result.birth_date
    age = born and day.year - born.year - ((day.month, day.day) < (born.month, born.day))
    measures = Measures.of(result)
    values = measures.model_dump() | {
        "subject": pseudonym(key, f"patient {result.patient_key}"),
        "image": pseudonym(key, f"image {result.instance_id}"),
        "day": (day - first_at.date()).days,
        "age_years": age and min(age, OLDEST_AGE),
        "sex": result.sex,
        "turned_deg": result.measurement and result.measurement.turned_deg,
    }
    if measures.sector_cdr:
        values |= {name: round(ratio, DECIMALS) for name, ratio in sector_ratios(measures.sector_cdr).items()}
    if exam and exam.exam_date:
        values |= {**exam.values, "rnfl_days_later": (exam.exam_date - day).days}
        values |= {"rnfl_source": exam.source, "rnfl_read_by_ocr": exam.read_by_ocr}
    return ResearchRow(**values)


def pseudonym(key: bytes, name: str) -> str:
    return hmac.digest(key, name.encode(), "sha256").hex()[:20]
