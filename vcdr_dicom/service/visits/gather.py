"""Reading the evidence for all of a patient's visits."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from vcdr_dicom.analysis.findings import Status
from vcdr_dicom.clinical.decision import Decision
from vcdr_dicom.clinical.evidence import Dating, Photograph
from vcdr_dicom.clinical.identity.retinas import labelled_visits
from vcdr_dicom.clinical.review import Review, Verdict, in_force
from vcdr_dicom.clinical.visit import Visit
from vcdr_dicom.dicom.read.cameras import is_montage
from vcdr_dicom.dicom.read.header import Header
from vcdr_dicom.service.visits.comparisons import Compare, Comparisons
from vcdr_dicom.settings import Settings
from vcdr_dicom.store.database import Connection
from vcdr_dicom.store.records.instances import headers_of
from vcdr_dicom.store.records.oct import exams_for_deciding
from vcdr_dicom.store.records.results import StoredResult, automatic_result, patient_results, study_results
from vcdr_dicom.store.records.reviews import reviews_by_image
from vcdr_dicom.store.records.visits import Whose


@dataclass(frozen=True)
class Gathered:
    visits: list[Visit]
    """Oldest first, as yet without signatures and earlier decisions."""
    results: dict[int, StoredResult]
    """By `Photograph.result_id`."""
    lacks_comparisons: bool


def gather(
    conn: Connection,
    settings: Settings,
    whose: Whose,
    previous: Sequence[Decision],
    *,
    unreviewed: bool = False,
    compare: Compare | None = None,
) -> Gathered:
    """`previous` is what stands for their visits. `unreviewed` gives the evidence as the product alone found it."""
    key = whose.patient_key
    rows = patient_results(conn, key) if key else study_results(conn, str(whose.study_uid), None)
    results = [automatic_result(conn, row) if unreviewed else row for row in rows if row.is_photograph]
    headers = headers_of(conn, [result.instance_id for result in results])
    reviews = {} if unreviewed else reviews_by_image(conn, [result.image_id for result in results])
    # Without an ID, only the name and birth date tell two people in one study apart.
    people: dict[object, list[Photograph]] = defaultdict(list)
    for result in results:
        header = headers[result.instance_id]
        photograph = _photograph(result, header, reviews.get(result.image_id, ()))
        people[key or (header.patient_name, header.birth_date)].append(photograph)
    exams = exams_for_deciding(conn, key) if key and results else []
    unreadable = [row.study_uid for row in rows if row.status == Status.ERROR]
    by_id = {result.id: result for result in results}
    comparisons = Comparisons(conn, by_id, compare)
    visits = []
    for photographs in people.values():
        days = settings.visits.retake_days
        for group in labelled_visits(photographs, days, comparisons.same_eye, comparisons.one_eye_twice, previous):
            visit = Visit(
                photographs=group,
                patient_key=key,
                identity_in_doubt=bool(rows[0].held),
                exams=exams,
                unreadable_files=sum(map(unreadable.count, {photograph.study_uid for photograph in group})),
            )
            visits.append(visit)
    return Gathered(visits, by_id, comparisons.is_incomplete)


def standing_reviews(result: StoredResult, reviews: Sequence[Review]) -> tuple[Review, ...]:
    """An acceptance does not cover the numbers of a later reanalysis, but the referral that it made stands."""
    return tuple(review for review in in_force(reviews) if result.verdict or review.refer)


def _photograph(result: StoredResult, header: Header, reviews: Sequence[Review]) -> Photograph:
    bare = Photograph(eye=result.eye, numbers=None, model_version=str(result.model_version))
    photograph = Photograph.of(result.findings) if result.findings else bare
    numbers = photograph.numbers
    if numbers and not result.is_automatic_ratio:
        numbers = replace(numbers, vcdr_uncertainty=None)
    standing = standing_reviews(result, reviews)
    return replace(
        photograph,
        result_id=result.id,
        image_id=result.image_id,
        study_uid=header.study_uid,
        acquired_at=result.acquired_at.replace(tzinfo=None),
        dating=Dating.of(header.acquired_at, result.received_at, header.birth_date),
        numbers=numbers,
        device=header.device,
        is_montage=is_montage(header),
        reviews=standing,
        was_accepted=bool(reviews) and not standing and reviews[-1].verdict is Verdict.ACCEPTED,
    )
