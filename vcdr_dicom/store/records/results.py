"""The outcome of each received file. One is never overwritten, only superseded."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, case, exists, insert, or_, select, update

from vcdr_dicom.analysis.findings import Eye, Findings, Measurement, Status
from vcdr_dicom.clinical.review import Reviewed, Verdict
from vcdr_dicom.clock import wall
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.store.queries.paging import unindexed
from vcdr_dicom.store.rows import batches, columns_of, read_all, read_first
from vcdr_dicom.store.schema.columns import now
from vcdr_dicom.store.schema.core import instances, patients, results, reviews
from vcdr_dicom.store.schema.indexes import IMAGE_ID as IMAGE_ID
from vcdr_dicom.store.schema.indexes import STANDS
from vcdr_dicom.store.schema.visits import visit_images, visits

OVERRULED = (Verdict.REJECTED, Verdict.CORRECTED)
"""Reviewers' verdicts that a new model must not undo."""

IS_PHOTOGRAPH = results.c.model_version.is_not(None)
"""It was analysed as one, whether or not it could be graded."""
MAY_BE_PHOTOGRAPH = or_(IS_PHOTOGRAPH, results.c.status == Status.ERROR)

_FINDINGS = TypeAdapter(Findings)


@dataclass(frozen=True, kw_only=True)
class StoredResult:
    """With its patient and its reviewer. The values are those that stand, which may be the reviewer's."""

    id: int
    instance_id: int
    image_id: int
    """The instance that first brought the picture."""
    sop_instance_uid: str
    source_sha256: str
    received_at: datetime
    study_uid: str | None
    accession: str | None
    device: str | None
    acquired_at: datetime
    created_at: datetime
    superseded_by: int | None
    withdrawn: bool

    patient_key: int | None
    filed_under: int | None
    patient_id: str | None
    issuer: str | None
    patient_name: str | None
    birth_date: date | None
    sex: str | None
    held: bool | None
    birth_dates_differ: bool | None
    """Among the records with a held patient's ID."""

    status: str
    reason: str | None
    eye: Eye | None
    vcdr: float | None
    automatic_vcdr: float | None
    risk: float | None
    refer: bool | None
    refer_by_asymmetry: bool
    referred: bool | None
    quality: float | None
    model_version: str | None
    model_hash: str | None
    settings_hash: str | None

    verdict: str | None
    review_id: int | None
    reviewer: str | None

    visit_id: int | None
    advice: str | None
    """Its visit's."""

    crop_path: str | None
    crop_view: dict[str, Any] | None
    findings_json: dict[str, Any] | None = field(repr=False)

    @property
    def is_photograph(self) -> bool:
        """As `IS_PHOTOGRAPH`."""
        return self.model_version is not None

    @property
    def taken_at(self) -> datetime:
        """As the device's clock read, in no known zone. Where it stated no time, the arrival by the site's clock."""
        return wall(self.received_at) if self.acquired_at == self.received_at else self.acquired_at.replace(tzinfo=None)

    @cached_property
    def findings(self) -> Findings | None:
        return _FINDINGS.validate_python(self.findings_json) if self.findings_json else None

    @property
    def measurement(self) -> Measurement | None:
        return self.findings.measurement if self.findings else None

    @property
    def outlines(self) -> Measurement | None:
        """As `Reviewed.outlines`: None also where a reviewer typed another ratio."""
        found = self.measurement
        return found if found and (found.is_redrawn or self.vcdr == self.automatic_vcdr) else None

    @property
    def is_automatic_ratio(self) -> bool:
        return self.outlines is not None and not self.outlines.is_redrawn


_AUTOMATIC = results.alias("automatic")

_SHARER = patients.alias("sharer")
_OTHER_BIRTH_DATE = exists().where(
    _SHARER.c.patient_id == patients.c.patient_id,
    _SHARER.c.issuer == patients.c.issuer,
    _SHARER.c.birth_date != patients.c.birth_date,
)
RESULTS = select(
    *(column for column in columns_of(StoredResult, results) if column is not results.c.image_id),
    IMAGE_ID.label("image_id"),
    visits.c.id.label("visit_id"),
    visits.c.advice,
    results.c.findings.label("findings_json"),
    *patients.c["patient_id", "issuer", "birth_date", "sex", "held"],
    case((patients.c.held, _OTHER_BIRTH_DATE.correlate(patients))).label("birth_dates_differ"),
    patients.c.name.label("patient_name"),
    instances.c.sha256.label("source_sha256"),
    instances.c.received_at,
    reviews.c.reviewer,
    case((results.c.review_id.is_(None), results.c.vcdr), else_=_AUTOMATIC.c.vcdr).label("automatic_vcdr"),
).select_from(
    # Outer joins leave the database no choice but to start from the results.
    results.outerjoin(patients)
    .outerjoin(instances)
    .outerjoin(reviews, reviews.c.id == results.c.review_id)
    .outerjoin(_AUTOMATIC, _AUTOMATIC.c.id == reviews.c.result_id)
    .outerjoin(visit_images, (visit_images.c.image_id == IMAGE_ID) & STANDS & IS_PHOTOGRAPH)
    .outerjoin(
        visits,
        (visits.c.id == visit_images.c.visit_id) & visits.c.patient_key.is_not_distinct_from(results.c.patient_key),
    )
)


def results_where(conn: Connection, *conditions: ColumnElement[bool]) -> list[StoredResult]:
    """Oldest first. Sorted here, lest the database walk the whole table in that order."""
    return sorted(read_all(conn, StoredResult, RESULTS.where(*conditions)), key=lambda result: result.id)


def find_result(conn: Connection, result_id: int) -> StoredResult | None:
    return read_first(conn, StoredResult, RESULTS.where(results.c.id == result_id))


def results_by_id(conn: Connection, result_ids: Sequence[int]) -> dict[int, StoredResult]:
    return {row.id: row for some in batches(result_ids) for row in results_where(conn, results.c.id.in_(some))}


def results_of_instance(conn: Connection, instance_id: int | None) -> list[StoredResult]:
    """Oldest first."""
    return results_where(conn, results.c.instance_id == instance_id)


def automatic_result(conn: Connection, result: StoredResult) -> StoredResult:
    """What the product said, before any review."""
    judged = select(reviews.c.result_id).where(reviews.c.id == result.review_id).correlate(None).scalar_subquery()
    return results_where(conn, results.c.id == judged)[0] if result.review_id else result


def patient_results(conn: Connection, patient_key: int) -> list[StoredResult]:
    """The patient's photographs as they stand, and the files that could not be read, by the time of taking."""
    found = results_where(conn, results.c.patient_key == patient_key, unindexed(STANDS & MAY_BE_PHOTOGRAPH))
    return sorted(found, key=lambda result: result.acquired_at)


def study_results(conn: Connection, study_uid: str, patient_key: int | None) -> list[StoredResult]:
    """As `patient_results`, for one study and in order of arrival."""
    theirs = results.c.patient_key.is_not_distinct_from(patient_key) & STANDS & MAY_BE_PHOTOGRAPH
    found = results_where(conn, results.c.study_uid == study_uid, unindexed(theirs))
    return sorted(found, key=lambda result: result.instance_id)


def standing_results(
    conn: Connection, *, study_uid: str | None = None, sop_instance_uid: str | None = None
) -> list[StoredResult]:
    """Of every kind: those of one object, if its UID is given, and else those of a study."""
    which = (
        results.c.sop_instance_uid == sop_instance_uid if sop_instance_uid else results.c.study_uid == str(study_uid)
    )
    return results_where(conn, which, unindexed(STANDS))


def dump_findings(findings: Findings) -> Any:
    return _FINDINGS.dump_python(findings, mode="json")


def findings_columns(findings: Findings) -> dict[str, object]:
    """The findings, and those of their values that queries filter on."""
    numbers = {name: getattr(findings.measurement, name, None) for name in ("vcdr", "risk", "refer", "quality")}
    outcome = {"status": findings.status, "reason": findings.reason, "eye": findings.eye}
    return outcome | numbers | vars(findings.provenance) | {"findings": dump_findings(findings)}


def reviewed_columns(reviewed: Reviewed) -> dict[str, object]:
    """The result as its reviews leave it."""
    columns = findings_columns(reviewed.findings) | {"refer": reviewed.refer}
    if reviewed.verdict is Verdict.REJECTED:
        columns |= dict.fromkeys(("vcdr", "risk", "quality", "findings"))
        columns |= {"status": Status.UNGRADABLE, "reason": "rejected by a reviewer"}
    return columns


def add_result(conn: Connection, columns: dict[str, Any], superseding: Collection[int] = ()) -> int:
    # Until its visit has been decided.
    referred = {"referred": columns.get("refer"), "refer_by_asymmetry": False}
    result_id: int = conn.execute(insert(results).returning(results.c.id), columns | referred).scalar_one()
    set_superseded(conn, superseding, result_id)
    return result_id


def set_superseded(conn: Connection, result_ids: Collection[int], by: int) -> None:
    if result_ids:
        conn.execute(update(results).where(results.c.id.in_(result_ids)).values(superseded_by=by))


def supersede(conn: Connection, result_id: int, **changes: object) -> int:
    """Replace a standing result by a copy with some columns changed."""
    standing = select(results).where(results.c.id == result_id, STANDS)
    old = conn.execute(standing.with_for_update()).mappings().first()
    if old is None:
        raise VcdrError("this result has been superseded meanwhile")
    copied = {name: value for name, value in old.items() if name != "id"}
    return add_result(conn, copied | {"created_at": now()} | changes, [result_id])


def restore(conn: Connection, result_id: int, in_place_of: int) -> int:
    """Let a copy of an earlier result stand again."""
    old = conn.execute(select(results).where(results.c.id == result_id)).mappings().one()
    copied = {name: value for name, value in old.items() if name not in ("id", "superseded_by", "created_at")}
    return add_result(conn, copied, [in_place_of])


def lock_standing_result(conn: Connection, instance_id: int | None) -> int | None:
    standing = select(results.c.id).where(results.c.instance_id == instance_id, STANDS)
    result_id: int | None = conn.scalar(standing.with_for_update())
    return result_id


def mark_reviewed(conn: Connection, result_id: int, verdict: str, review_id: int) -> None:
    conn.execute(update(results).where(results.c.id == result_id).values(verdict=verdict, review_id=review_id))


def mark_referred(conn: Connection, result_id: int, *, referred: bool | None, by_asymmetry: bool) -> None:
    marks = {"referred": referred, "refer_by_asymmetry": by_asymmetry}
    conn.execute(update(results).where(results.c.id == result_id).values(marks))
