"""Finding past eye studies in a PACS, and the objects in them that are worth retrieving."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import product

from pydicom import Dataset, uid

from vcdr_dicom.errors import VcdrError
from vcdr_dicom.network.query import Archive, QueryFailed

Span = tuple[date | None, date | None]

WINDOW_DAYS = 32
SUSPECT_MATCHES = 50
"""Many a PACS cuts its answer short without saying so. A span with this many matches is asked again, in halves."""
COMPANION_MODALITIES = ("DOC", "SR", "OT")
"""Where RNFL reports are filed, if not under their scanner's modality."""
UNUSED_CLASSES = (
    uid.OphthalmicTomographyImageStorage,
    uid.OphthalmicOpticalCoherenceTomographyEnFaceImageStorage,
    uid.OphthalmicOpticalCoherenceTomographyBscanVolumeAnalysisStorage,
)


@dataclass(frozen=True, kw_only=True)
class Search:
    since: date | None = None
    until: date | None = None
    patient_ids: tuple[str, ...] = ()
    issuer: str = ""
    modalities: tuple[str, ...] = ("OP", "OPT")

    def __post_init__(self) -> None:
        if not (self.since or self.patient_ids):
            raise VcdrError("say which studies: give --since, or --patient")
        if self.since and self.since > (self.until or date.today()):
            raise VcdrError("--since is later than --until, or in the future")
        if not all(self.patient_ids) or any("\\" in patient_id for patient_id in self.patient_ids):
            raise VcdrError("a --patient ID cannot be empty or hold a backslash")


@dataclass(frozen=True)
class Series:
    study_uid: str
    series_uid: str
    instance_uids: tuple[str, ...]


def find_studies(archive: Archive, search: Search) -> Iterator[tuple[str, str]]:
    """Each study's UID and date. Spans of dates go from the oldest to the newest."""
    seen = set()
    for span in _spans(search):
        for patient_id, modality in product(search.patient_ids or [""], search.modalities):
            keys = {"PatientID": patient_id, "IssuerOfPatientID": search.issuer, "ModalitiesInStudy": modality}
            for match in _matches(archive, keys, span):
                study_uid = str(match.get("StudyInstanceUID", ""))
                if study_uid and study_uid not in seen and _is_patient(match, patient_id, search.issuer):
                    seen.add(study_uid)
                    yield study_uid, str(match.get("StudyDate", ""))


def find_series(archive: Archive, study_uid: str, search: Search) -> list[Series]:
    matches = archive.find("SERIES", {"StudyInstanceUID": study_uid, "SeriesInstanceUID": "", "Modality": ""})
    modalities = {
        str(match.SeriesInstanceUID): match.get("Modality") for match in matches if match.get("SeriesInstanceUID")
    }
    # A PACS may ignore ModalitiesInStudy, and answer with every department's studies.
    if not any(modality in search.modalities for modality in modalities.values()):
        return []
    wanted = [key for key, modality in modalities.items() if modality in search.modalities + COMPANION_MODALITIES]
    return [Series(study_uid, series_uid, _instance_uids(archive, study_uid, series_uid)) for series_uid in wanted]


def _instance_uids(archive: Archive, study_uid: str, series_uid: str) -> tuple[str, ...]:
    keys = {"StudyInstanceUID": study_uid, "SeriesInstanceUID": series_uid, "SOPInstanceUID": "", "SOPClassUID": ""}
    useful = (match for match in archive.find("IMAGE", keys) if match.get("SOPClassUID") not in UNUSED_CLASSES)
    return tuple(str(match.SOPInstanceUID) for match in useful if match.get("SOPInstanceUID"))


def _is_patient(match: Dataset, patient_id: str, issuer: str) -> bool:
    """The PACS reads * and ? in an ID as wildcards, and may ignore the issuer."""
    same_id = not patient_id or str(match.get("PatientID", "")).strip() == patient_id
    return same_id and (not issuer or (match.get("IssuerOfPatientID") or issuer) == issuer)


def _spans(search: Search) -> Iterator[Span]:
    if search.patient_ids or not search.since:
        yield search.since, search.until
        return
    last = search.until or date.today()
    for offset in range(0, (last - search.since).days + 1, WINDOW_DAYS):
        first = search.since + timedelta(offset)
        yield first, first + timedelta(min(WINDOW_DAYS - 1, (last - first).days))


def _matches(archive: Archive, keys: dict[str, str], span: Span) -> list[Dataset]:
    first, last = span
    dates = "-".join(day.isoformat().replace("-", "") if day else "" for day in span) if first or last else ""
    query = keys | {"StudyDate": dates, "StudyInstanceUID": ""}
    if not (first and last) or first == last:
        return archive.find("STUDY", query)
    with suppress(QueryFailed):  # Others refuse a query that has too many matches.
        if len(matches := archive.find("STUDY", query)) < SUSPECT_MATCHES:
            return matches
    middle = first + (last - first) // 2
    return _matches(archive, keys, (first, middle)) + _matches(archive, keys, (middle + timedelta(1), last))
