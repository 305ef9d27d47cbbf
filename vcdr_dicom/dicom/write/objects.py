"""What every object that the product writes has in common."""

import io
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from functools import cache
from typing import Any, Self

from pydicom import DataElement, Dataset, FileMetaDataset, config, dcmwrite
from pydicom.datadict import dictionary_VR
from pydicom.tag import BaseTag, Tag
from pydicom.uid import ExplicitVRLittleEndian

from vcdr_dicom import PRODUCT, __version__
from vcdr_dicom.dicom.read.header import Header
from vcdr_dicom.dicom.uids import derive_uid
from vcdr_dicom.dicom.write.sequences import with_encoded_sequences

_FORBIDDEN_IN_TEXT = re.compile(r"[\x00-\x09\x0b\x0e-\x1f\x7f-\x9f]")
_LONG_TEXT_BYTES = 10240


@dataclass(frozen=True)
class Reference:
    """The UIDs by which one object names another."""

    sop_class_uid: str
    sop_instance_uid: str
    series_uid: str
    study_uid: str

    @classmethod
    def to_source(cls, header: Header) -> Self:
        return cls(header.sop_class_uid, header.sop_instance_uid, header.series_uid, header.study_uid)

    def item(self, **more: Any) -> Dataset:
        return item(ReferencedSOPClassUID=self.sop_class_uid, ReferencedSOPInstanceUID=self.sop_instance_uid, **more)


def by_study(references: Iterable[Reference]) -> list[Dataset]:
    """Grouped by study and series, as evidence and predecessors are (PS3.3 table C.17-3)."""
    studies: dict[str, dict[str, list[Dataset]]] = {}
    for each in dict.fromkeys(references):
        studies.setdefault(each.study_uid, {}).setdefault(each.series_uid, []).append(each.item())
    return [
        item(
            StudyInstanceUID=study_uid,
            ReferencedSeriesSequence=[
                item(SeriesInstanceUID=uid, ReferencedSOPSequence=own) for uid, own in series.items()
            ],
        )
        for study_uid, series in studies.items()
    ]


def item(**attributes: Any) -> Dataset:
    """A dataset of the attributes whose value is not None."""
    # What identifies the source is copied even where it breaks a rule, and pydicom's warning would quote it.
    elements = (
        DataElement(*_tag_and_vr(keyword), value, validation_mode=config.IGNORE)
        for keyword, value in attributes.items()
        if value is not None
    )
    return Dataset({element.tag: element for element in elements})


@cache
def _tag_and_vr(keyword: str) -> tuple[BaseTag, str]:
    return Tag(keyword), dictionary_VR(keyword)


def plain_text(text: str) -> str:
    return _FORBIDDEN_IN_TEXT.sub(" ", text)


def person_name(user_name: str) -> str:
    """As a family name alone."""
    name = plain_text(user_name).translate(str.maketrans("^=\\", "   "))
    return name.encode()[:63].decode(errors="ignore") + "^"


def image_comments(lines: Iterable[str]) -> str:
    """Cut where the attribute ends. The Structured Report has no such limit."""
    return plain_text("\r\n".join(lines)).encode()[:_LONG_TEXT_BYTES].decode(errors="ignore")


def new_object(
    header: Header, *, sop_class_uid: str, instance_uid: str, modality: str, series_number: int, description: str
) -> Dataset:
    """An object in the source's study, alone in a new series."""
    now = datetime.now(_time_zone(header))
    today, clock = _date(now), f"{now:%H%M%S}"
    dataset = item(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=sop_class_uid,
        SOPInstanceUID=instance_uid,
        TimezoneOffsetFromUTC=f"{now:%z}",
        InstanceCreationDate=today,
        InstanceCreationTime=clock,
        **patient_attributes(header),
        **_study(header),
        Modality=modality,
        SeriesInstanceUID=derive_uid(instance_uid, "series"),
        SeriesNumber=series_number,
        SeriesDescription=description,
        SeriesDate=today,
        SeriesTime=clock,
        Manufacturer=PRODUCT,
        ManufacturerModelName=PRODUCT,
        DeviceSerialNumber="software",
        SoftwareVersions=f"{PRODUCT} {__version__}",
        InstanceNumber=1,
        ContentDate=today,
        ContentTime=clock,
    )
    dataset.file_meta = FileMetaDataset(
        item(
            MediaStorageSOPClassUID=sop_class_uid,
            MediaStorageSOPInstanceUID=instance_uid,
            TransferSyntaxUID=ExplicitVRLittleEndian,
        )
    )
    return dataset


def restamp(dataset: Dataset) -> None:
    """highdicom stamps an object by this machine's clock, but its times are read in the object's own time zone."""
    if "DateOfSecondaryCapture" in dataset:
        dataset.DateOfSecondaryCapture, dataset.TimeOfSecondaryCapture = dataset.ContentDate, dataset.ContentTime
    for equipment in dataset.get("ContributingEquipmentSequence", ()):
        equipment.ContributionDateTime = f"{dataset.ContentDate}{dataset.ContentTime}{dataset.TimezoneOffsetFromUTC}"


def encode(dataset: Dataset) -> bytes:
    """As a DICOM file."""
    buffer = io.BytesIO()
    dcmwrite(buffer, with_encoded_sequences(dataset), enforce_file_format=True)
    return buffer.getvalue()


def _time_zone(header: Header) -> timezone:
    """One offset governs all of an object's times, and the study's are copied unchanged, so it must be theirs.

    Where the source states none, it is the site's when the study was made: summer time may have ended since.
    """
    if header.utc_offset_minutes is not None:
        return timezone(timedelta(minutes=header.utc_offset_minutes))
    moment = datetime.now().astimezone()
    with suppress(OverflowError, OSError, ValueError):  # A date that the system's calendar does not reach.
        if header.study_date:
            moment = datetime.combine(header.study_date, time.fromisoformat(header.study_time or "12")).astimezone()
    return timezone(timedelta(minutes=(moment.utcoffset() or timedelta()) // timedelta(minutes=1)))


def patient_attributes(header: Header) -> dict[str, Any]:
    universal_id, id_type = header.universal_issuer or ("", "")
    qualifiers = [item(UniversalEntityID=universal_id, UniversalEntityIDType=id_type)] if universal_id else None
    return {
        "PatientName": header.patient_name,
        "PatientID": header.patient_id,
        "IssuerOfPatientID": header.issuer if header.issuer not in ("", universal_id) else None,
        "IssuerOfPatientIDQualifiersSequence": qualifiers,
        "PatientBirthDate": _date(header.birth_date),
        "PatientSex": header.sex,
    }


def _study(header: Header) -> dict[str, Any]:
    """As sent, even where too long: a PACS files by these, and may overwrite its study with what we send."""
    name, universal_id, id_type = header.accession_issuer
    issuer = item(LocalNamespaceEntityID=name or None)
    if universal_id and id_type:
        issuer.update(item(UniversalEntityID=universal_id, UniversalEntityIDType=id_type))
    return {
        "StudyInstanceUID": header.study_uid,
        "StudyDate": _date(header.study_date),
        "StudyTime": header.study_time,
        "StudyID": header.study_id,
        "AccessionNumber": header.accession,
        "IssuerOfAccessionNumberSequence": [issuer] if issuer else None,
        "ReferringPhysicianName": header.referring_physician,
        "StudyDescription": header.study_description or None,
    }


def _date(day: date | None) -> str:
    return f"{day:%Y%m%d}" if day else ""
