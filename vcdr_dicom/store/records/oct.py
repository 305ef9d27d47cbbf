"""Storing RNFL readings, and finding exams and the photographs that go with them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, Connection, Date, Exists, Row, Select, exists, func, insert, select, update

from vcdr_dicom.analysis.findings import EyeSource, Status
from vcdr_dicom.clinical.oct.exam import RnflExam, Source
from vcdr_dicom.clinical.oct.matching import Candidate, PhotographValues, merged, nearest_exam
from vcdr_dicom.store.queries.paging import unindexed
from vcdr_dicom.store.rows import batches
from vcdr_dicom.store.schema.core import instances, patients, results
from vcdr_dicom.store.schema.indexes import STANDS
from vcdr_dicom.store.schema.oct import ReadingState
from vcdr_dicom.store.schema.oct import rnfl_readings as readings

# A rejection or correction supersedes the result that it judges, so this is what stands.
_PAIRABLE = (
    # SQLite would take the index by risk for these, and read the whole table in that order.
    unindexed(STANDS & (results.c.status == Status.MEASURED)),
    results.c.eye.is_not(None),
    results.c.vcdr.is_not(None),
    # A photograph that states no date has its arrival in place of one, which may be years off.
    exists().where(instances.c.id == results.c.instance_id, instances.c.received_at != results.c.acquired_at),
)
_EXAM_COLUMNS = readings.c["eye", "exam_date", "source", "device", "measures", "review_reason"]
_IMPORTED = (readings.c.source == Source.TABLE, readings.c.state == ReadingState.STANDING)


@dataclass(frozen=True, kw_only=True)
class StoredExam:
    """One source's reading of an exam."""

    id: int
    patient_key: int | None
    patient_id: str | None
    issuer: str | None
    instance_id: int | None
    origin: str | None
    pending: bool
    exam: RnflExam


def reading_row(exam: RnflExam, **columns: object) -> dict[str, object]:
    return {
        "state": ReadingState.PENDING if exam.review_reason else ReadingState.STANDING,
        "eye": exam.eye,
        "exam_date": exam.exam_date,
        "device": exam.device,
        "source": exam.source,
        "measures": dict(exam.values),
        "review_reason": exam.review_reason,
        **columns,
    }


def add_readings(conn: Connection, rows: Sequence[Mapping[str, object]]) -> None:
    """Takes what `reading_row` gives."""
    conn.execute(insert(readings), rows)


def add_reading(conn: Connection, row: Mapping[str, object]) -> int:
    return int(conn.execute(insert(readings).returning(readings.c.id), row).scalar_one())


def withdraw_readings(conn: Connection, reading_ids: Sequence[int]) -> list[StoredExam]:
    return _set_state(conn, ReadingState.WITHDRAWN, readings.c.id.in_(reading_ids))


def withdraw_readings_of(conn: Connection, instance_id: int) -> list[StoredExam]:
    return _set_state(conn, ReadingState.WITHDRAWN, readings.c.instance_id == instance_id)


def readings_of(conn: Connection, instance_id: int) -> list[StoredExam]:
    return list(stored_exams(conn, readings.c.instance_id == instance_id))


def kept_structured_reports(conn: Connection) -> Sequence[int]:
    """The instances that gave readings from coded content, and whose files are still stored."""
    read = select(readings.c.instance_id).where(readings.c.source == Source.STRUCTURED_REPORT)
    return conn.scalars(select(instances.c.id).where(instances.c.id.in_(read), instances.c.path.is_not(None))).all()


def restore_readings(conn: Connection, instance_id: int) -> None:
    """Undo `withdraw_readings_of`, for the file's last reading."""
    rows = conn.execute(select(readings).where(readings.c.instance_id == instance_id).order_by(readings.c.id)).all()
    latest = {(row.eye, row.exam_date, repr(row.measures)): row for row in rows if row.state == ReadingState.WITHDRAWN}
    for row in latest.values():
        state = ReadingState.PENDING if row.review_reason else ReadingState.STANDING
        conn.execute(update(readings).where(readings.c.id == row.id).values(state=state))


def imported_from(conn: Connection, file_name: str) -> list[StoredExam]:
    found = stored_exams(conn, readings.c.origin.startswith(f"{file_name}, ", autoescape=True), *_IMPORTED)
    # LIKE ignores case on SQLite.
    return [stored for stored in found if str(stored.origin).startswith(file_name)]


def imported_for(conn: Connection, patient_ids: Sequence[str]) -> Iterator[StoredExam]:
    return stored_exams(conn, patients.c.patient_id.in_(patient_ids), *_IMPORTED)


def _set_state(conn: Connection, state: ReadingState, *conditions: ColumnElement[bool]) -> list[StoredExam]:
    """Change the standing and pending readings that meet the conditions, and return them as they were."""
    current = (readings.c.state.in_((ReadingState.STANDING, ReadingState.PENDING)), *conditions)
    changed = [_stored(row) for row in conn.execute(_with_patient(*current).with_for_update(of=readings))]
    conn.execute(update(readings).where(*current).values(state=state))
    return changed


def stored_exams(conn: Connection, *conditions: ColumnElement[bool], limit: int | None = None) -> Iterator[StoredExam]:
    return map(_stored, conn.execute(_with_patient(*conditions).limit(limit)))


def stored_exam(conn: Connection, exam_id: int) -> StoredExam | None:
    return next(stored_exams(conn, readings.c.id == exam_id), None)


def exams_needing_review(conn: Connection, patient_key: int | None = None, limit: int = 200) -> list[StoredExam]:
    whose = () if patient_key is None else (readings.c.patient_key == patient_key,)
    return list(stored_exams(conn, readings.c.state == ReadingState.PENDING, *whose, limit=limit))


def awaits_review(instance_id: ColumnElement[int]) -> Exists:
    """Whether a reviewer still needs this instance's file."""
    return exists().where(readings.c.instance_id == instance_id, readings.c.state == ReadingState.PENDING)


def listed_exams(conn: Connection, only_id: str | None) -> Iterator[tuple[str | None, str | None, RnflExam]]:
    """Each exam with its patient's ID and issuer: those with values, then those that need review."""
    whose = () if only_id is None else (patients.c.patient_id == only_id,)
    standing = _with_patient(readings.c.state == ReadingState.STANDING, *whose).order_by(None)
    rows = conn.execute(standing.order_by(readings.c.patient_key, readings.c.instance_id))
    # Readings without a patient ID are not known to be of one person, so each object's stay apart.
    for (_, patient_id, issuer), own in groupby(
        rows, lambda r: (r.patient_key or -r.instance_id, r.patient_id, r.issuer)
    ):
        yield from ((patient_id, issuer, exam) for exam in merged(map(_exam, own)))
    for stored in stored_exams(conn, readings.c.state == ReadingState.PENDING, *whose):
        yield stored.patient_id, stored.issuer, stored.exam


def examined_patients(conn: Connection, only_id: str | None) -> list[int]:
    """Those whose exams `listed_exams` gives."""
    whose = () if only_id is None else (patients.c.patient_id == only_id,)
    is_listed = readings.c.state.in_((ReadingState.STANDING, ReadingState.PENDING))
    query = select(patients.c.id).join(readings, readings.c.patient_key == patients.c.id)
    return list(conn.scalars(query.where(is_listed, *whose).distinct()))


def exams_by_patient(conn: Connection, *conditions: ColumnElement[bool]) -> Iterator[tuple[int, list[RnflExam]]]:
    """Exams with values, each once. A patient whose identity is in doubt has none."""
    query = select(readings.c.patient_key, *_EXAM_COLUMNS).join(patients, patients.c.id == readings.c.patient_key)
    query = query.where(readings.c.state == ReadingState.STANDING, ~patients.c.held, *conditions)
    for key, rows in groupby(conn.execute(query.order_by(readings.c.patient_key)), lambda row: row.patient_key):
        yield key, merged(map(_exam, rows))


def patient_exams(conn: Connection, patient_key: int) -> list[RnflExam]:
    """Oldest first."""
    return dict(exams_by_patient(conn, readings.c.patient_key == patient_key)).get(patient_key, [])


def paired_exams(conn: Connection, result_ids: Sequence[int], window_days: int) -> dict[int, RnflExam]:
    """By result: the nearest exam of each measured photograph's patient and eye."""
    photographs = select(*results.c["id", "patient_key", "eye", "acquired_at"]).where(*_PAIRABLE)
    paired = {}
    for some in batches(result_ids):
        rows = conn.execute(photographs.where(results.c.id.in_(some))).all()
        exams = dict(exams_by_patient(conn, readings.c.patient_key.in_({row.patient_key for row in rows} - {None})))
        for row in rows:
            own = (exam for exam in exams.get(row.patient_key, ()) if exam.eye == row.eye)
            if exam := nearest_exam(own, row.acquired_at.date(), window_days):
                paired[row.id] = exam
    return paired


def exams_for_deciding(conn: Connection, patient_key: int) -> list[RnflExam]:
    """Those with values, then those that await a reviewer. A hold hides none, since doubt must not hide a referral."""
    rows = conn.execute(select(readings).where(readings.c.patient_key == patient_key)).all()
    standing = merged(_exam(row) for row in rows if row.state == ReadingState.STANDING)
    return [*standing, *(_exam(row) for row in rows if row.state == ReadingState.PENDING)]


def photographs_of_examined_eyes(
    conn: Connection, *conditions: ColumnElement[bool]
) -> dict[tuple[int, str | None], list[Candidate]]:
    """By patient and eye."""
    day = func.date(results.c.acquired_at, type_=Date)
    query = select(results.c.patient_key, results.c.eye, results.c.id, day, results.c.quality, results.c.verdict)
    query = query.where(results.c.patient_key.in_(select(readings.c.patient_key)), *_PAIRABLE, *conditions)
    photographs = defaultdict(list)
    for patient_key, eye, result_id, taken_on, quality, verdict in conn.execute(query):
        photographs[patient_key, eye].append(Candidate(result_id, taken_on, quality or 0, verdict == "corrected"))
    return photographs


def values_of(conn: Connection, candidates: Iterable[Candidate]) -> dict[int, PhotographValues]:
    """By result."""
    known = {candidate.result_id: candidate for candidate in candidates}
    query = select(
        results.c.id,
        results.c.vcdr,
        results.c.risk,
        results.c.findings["measurement", "sector_cdr"],
        results.c.findings["eye_source"].as_string(),
        results.c.findings["unvalidated_cameras"],
    )
    rows = (row for some in batches(sorted(known)) for row in conn.execute(query.where(results.c.id.in_(some))))
    return {
        result_id: PhotographValues(
            **known[result_id]._asdict(),
            vcdr=vcdr,
            risk=risk,
            sector_cdr=sector_cdr and tuple(sector_cdr),
            eye_inferred=eye_source == EyeSource.INFERRED,
            camera_unvalidated=bool(unvalidated_cameras),
        )
        for result_id, vcdr, risk, sector_cdr, eye_source, unvalidated_cameras in rows
    }


def _with_patient(*conditions: ColumnElement[bool]) -> Select[Any]:
    query = select(readings, patients.c.patient_id, patients.c.issuer)
    return query.outerjoin(patients, patients.c.id == readings.c.patient_key).where(*conditions).order_by(readings.c.id)


def _stored(row: Row[Any]) -> StoredExam:
    return StoredExam(
        id=row.id,
        patient_key=row.patient_key,
        patient_id=row.patient_id,
        issuer=row.issuer,
        instance_id=row.instance_id,
        origin=row.origin,
        pending=row.state == ReadingState.PENDING,
        exam=_exam(row),
    )


def _exam(row: Row[Any]) -> RnflExam:
    return RnflExam(
        eye=row.eye,
        exam_date=row.exam_date,
        source=Source(row.source),
        device=row.device,
        values=row.measures,
        review_reason=row.review_reason,
    )
