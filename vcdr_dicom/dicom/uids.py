"""UIDs that follow from what an object is made of, so that making it again adds no duplicate."""

import hashlib
import json
import uuid
from typing import TYPE_CHECKING

from vcdr_dicom.analysis.findings import Provenance

if TYPE_CHECKING:
    from vcdr_dicom.dicom.header import Header

_NAMESPACE = uuid.uuid5(uuid.NAMESPACE_OID, "vcdr-dicom")


def derive_uid(*parts: str) -> str:
    """A UID in the UUID arc (PS3.5 section B.2), which needs no registered root."""
    return f"2.25.{uuid.uuid5(_NAMESPACE, json.dumps(parts)).int}"


def result_key(header: "Header", fingerprint: bytes, provenance: Provenance, revision: str = "") -> str:
    """What a result's UIDs derive from. A `revision` tells a correction from an earlier result that it restores."""
    source = (header.sop_instance_uid, header.series_uid, header.study_uid, header.accession)
    patient = (header.patient_id, header.issuer, header.patient_name, str(header.birth_date), header.sex)
    picture = (header.eye or "", str(header.pixel_aspect), hashlib.sha256(fingerprint).hexdigest())
    return derive_uid(*source, *patient, *picture, provenance.model_hash, provenance.settings_hash, revision)


def tracking_uid(key: str, structure: str) -> str:
    """Joins a segment of the Segmentation to its outline in the Structured Report."""
    return derive_uid(key, "tracking", structure)
