"""Comparing the retinas in a patient's photographs. Each pair is compared once, outside any transaction."""

from collections.abc import Mapping
from contextlib import suppress

from vcdr_dicom.analysis.retina.match import match, one_eye_twice
from vcdr_dicom.analysis.retina.signature import signature_of_crop, vessel_signature
from vcdr_dicom.clinical.decision import RETINA_DOUBTS, Decision
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.service.context import Context
from vcdr_dicom.service.results.pictures import crop_of, picture_of
from vcdr_dicom.service.visits.gather import gather
from vcdr_dicom.store.database import Connection
from vcdr_dicom.store.identity.retinas import (
    Comparison,
    Question,
    StoredMatch,
    keep_matches,
    keep_signature,
    matches_among,
    signatures_of,
)
from vcdr_dicom.store.records.instances import find_instance, header_of
from vcdr_dicom.store.records.notices import NoticeKind, clear_notices, notify
from vcdr_dicom.store.records.patients import find_patient
from vcdr_dicom.store.records.results import StoredResult, find_result
from vcdr_dicom.store.records.visits import Whose, visits_of


def compare_retinas(context: Context, whose: Whose) -> None:
    """Store every comparison that deciding these visits will ask for."""
    made: dict[Comparison, StoredMatch] = {}

    def compare(comparison: Comparison, first: StoredResult, second: StoredResult) -> StoredMatch:
        one, other = (signature_of(context, result) for result in (first, second))
        if not (one and other):
            made[comparison] = StoredMatch(None)
        elif comparison.question is Question.ONE_EYE_TWICE:
            made[comparison] = StoredMatch(one_eye_twice(one, other))
        else:
            found = match(one, other)
            made[comparison] = StoredMatch({True: "same", False: "other", None: None}[found.same_eye], found.score)
        return made[comparison]

    with context.db.read() as conn:
        gather(conn, context.settings, whose, [visit.decision for visit in visits_of(conn, whose)], compare=compare)
    if made:
        with context.db.write() as conn:
            keep_matches(conn, made)


def sign_retinas(context: Context, whose: Whose) -> None:
    """Give each photograph from before there were signatures its own, while its whole picture may still be kept."""
    with context.db.read() as conn:
        ids = [
            each.result_id for visit in visits_of(conn, whose) for each in visit.decision.photographs if each.numbers
        ]
        results = [result for result_id in ids if (result := find_result(conn, result_id))]
    for result in results:
        signature_of(context, result)


def signature_of(context: Context, result: StoredResult) -> bytes | None:
    """A result that has none gets its own now, from whichever picture is kept."""
    with context.db.read() as conn:
        known = signatures_of(conn, [result.instance_id]).get(result.instance_id)
        instance = find_instance(conn, result.instance_id)
        if known or not (instance and result.measurement):
            return known
        pixel_aspect = header_of(conn, instance.id).pixel_aspect
    whole = part = None
    with suppress(VcdrError, OSError):
        whole = (picture := picture_of(context, result)) and vessel_signature(picture, result.measurement)
    with suppress(VcdrError, OSError):
        if not whole and (crop := crop_of(context, result)):
            part = signature_of_crop(crop, result.measurement, pixel_aspect)
    # A file that should be there may be readable next time, so nothing lesser is kept in its place.
    if lasting := whole or (None if instance.path else part):
        with context.db.write() as conn:
            if find_instance(conn, instance.id):
                keep_signature(conn, instance.id, lasting)
    return whole or part


def note_doubts(conn: Connection, whose: Whose, before: Mapping[int, Decision], now: Mapping[int, Decision]) -> None:
    """Keep one notice for each visit whose retinas are in doubt. Both are by visit."""
    old, new = (
        {key for key, each in side.items() if RETINA_DOUBTS & set(each.caution_codes)} for side in (before, now)
    )
    if old == new:
        return
    clear_notices(conn, [NoticeKind.OTHER_RETINA], list(filter(None, [whose.patient_key])))
    patient = find_patient(conn, whose.patient_key)
    for visit_id in sorted(new):
        texts = (caution.text for caution in now[visit_id].cautions if caution.code in RETINA_DOUBTS)
        message = (
            f"Patient {patient.patient_id if patient else 'without an ID'}, visit {visit_id} "
            f"({now[visit_id].day or 'undated'}). {' '.join(texts)} Compare the discs at /visits/{visit_id}/retinas."
        )
        notify(conn, NoticeKind.OTHER_RETINA, message, patient_key=whose.patient_key)


def doubts_of(conn: Connection, decision: Decision) -> list[Comparison]:
    """The comparisons that put a visit's photographs in doubt, and that nobody has settled."""
    doubts = [
        Comparison.of(Question.SAME_EYE, each.differs_from, each.image_id)
        for each in decision.photographs
        if each.differs_from
    ]
    if twins := [each.image_id for each in decision.photographs if each.twin]:
        doubts.append(Comparison.of(Question.ONE_EYE_TWICE, *twins))
    known = matches_among(conn, [each.first_image for each in doubts])
    return [each for each in doubts if each in known and not known[each].settled]
