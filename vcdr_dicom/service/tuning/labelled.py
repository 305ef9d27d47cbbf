"""The photographs that clinicians have labelled, each with its patient's pseudonym and split."""

import hashlib
import secrets
from collections import Counter
from dataclasses import dataclass

from vcdr_dicom.analysis.findings import Measurement
from vcdr_dicom.clinical.labels import photograph_referral
from vcdr_dicom.service.context import Context
from vcdr_dicom.service.results.research import pseudonym
from vcdr_dicom.service.tuning.visits import UNDER_CARE, UNTRUSTED, lessons
from vcdr_dicom.store.database import Connection, serialise
from vcdr_dicom.store.erasure.finding import changes_of
from vcdr_dicom.store.identity.lineage import lineage_of
from vcdr_dicom.store.queries.filters import VisitFilters
from vcdr_dicom.store.records.results import StoredResult, find_result
from vcdr_dicom.store.state import read_state, write_state

SPLITS = {"train": 70, "val": 15, "test": 15}
"""Patients in a hundred."""
_KEY = "manifest key"


@dataclass(frozen=True, kw_only=True)
class Labelled:
    result_id: int
    patient_key: int
    name: str
    patient: str
    split: str
    referral: bool | None
    vcdr: float | None
    """A reviewer's."""


@dataclass(frozen=True)
class Labels:
    photographs: list[Labelled]
    left_out: Counter[str]
    """Photographs, by the reason."""
    eye_unsaid: int
    """Visits that a clinician referred without a word on either eye."""


def find_labels(context: Context, filters: VisitFilters, key: bytes) -> Labels:
    photographs, eye_unsaid = [], 0
    left_out: Counter[str] = Counter()
    splits: dict[int, str] = {}
    for lesson in lessons(context, filters):
        visit, decision = lesson.visit, lesson.visit.decision
        said = [(each, photograph_referral(decision, each)) for each in decision.photographs]
        if lesson.follows_referral and lesson.is_trusted:
            left_out[UNDER_CARE] += sum(referral is False and not each.has_reviewers_vcdr for each, referral in said)
            said = [(each, referral or None) for each, referral in said]
        eye_unsaid += decision.is_clinicians_referral and not any(referral for _, referral in said)
        if not (
            said := [(each, referral) for each, referral in said if referral is not None or each.has_reviewers_vcdr]
        ):
            continue
        if not (lesson.is_trusted and visit.patient_key):
            left_out[UNTRUSTED] += len(said)
            continue
        with context.db.read() as conn:
            split = splits[visit.patient_key] = splits.get(visit.patient_key) or _split(conn, visit.patient_key)
            for photograph, referral in said:
                result = find_result(conn, photograph.result_id)
                # A decision lags behind its evidence until the service has run.
                if not result or result.superseded_by or result.withdrawn or result.patient_key != visit.patient_key:
                    left_out["changed since their visit was last decided"] += 1
                elif result.held:
                    left_out[UNTRUSTED] += 1
                else:
                    labelled = Labelled(
                        result_id=result.id,
                        patient_key=visit.patient_key,
                        name=image_name(key, result.instance_id, turns_of(result)),
                        patient=patient_name(key, visit.patient_key),
                        split=split,
                        referral=referral,
                        vcdr=result.vcdr if photograph.has_reviewers_vcdr else None,
                    )
                    photographs.append(labelled)
    # In the order of the pseudonyms, which tells nothing of when they were taken.
    return Labels(sorted(photographs, key=lambda each: (each.patient, each.name)), +left_out, eye_unsaid)


def image_name(key: bytes, instance_id: int, turns: int) -> str:
    return pseudonym(key, f"image {instance_id} {turns}")


def patient_name(key: bytes, patient_key: int) -> str:
    return pseudonym(key, f"patient {patient_key}")


def measurement_of(result: StoredResult) -> Measurement:
    assert result.measurement, "only measured photographs have labels"
    return result.measurement


def turns_of(result: StoredResult) -> int:
    """The quarter turns clockwise that make it upright."""
    return measurement_of(result).turned_deg // 90


def _split(conn: Connection, patient_key: int) -> str:
    """The earliest of any record that they have shared photographs with: none is tested on after being trained on."""
    lineage = lineage_of(conn, patient_key)
    keys = {*lineage.keys, *(stay.patient_key for stay in lineage.stays)}
    # A merge or move counts even if it was undone, since a manifest may have been written meanwhile.
    keys |= {each.patient_key for each in changes_of(conn, lineage.keys) if each.patient_key}
    lot = min(int.from_bytes(hashlib.sha256(str(key).encode()).digest()) % 100 for key in keys)
    return [split for split, share in SPLITS.items() for _ in range(share)][lot]


def site_key(context: Context) -> bytes:
    """For the pseudonyms, which so stay the same from run to run."""
    with context.db.write() as conn:
        serialise(conn, _KEY)
        if not (key := known_key(conn)):
            write_state(conn, _KEY, (key := secrets.token_bytes(32)).hex())
    return key


def known_key(conn: Connection) -> bytes | None:
    """None before the first manifest."""
    return bytes.fromhex(read_state(conn, _KEY) or "") or None
