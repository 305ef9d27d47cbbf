"""A Structured Report in a header's study, built by highdicom. Slow to import: commands that write none avoid it."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

from highdicom import sr
from pydicom import Dataset
from pydicom.uid import ComprehensiveSRStorage

from vcdr_dicom import PRODUCT
from vcdr_dicom.dicom.read.header import Header
from vcdr_dicom.dicom.uids import derive_uid
from vcdr_dicom.dicom.write import codes
from vcdr_dicom.dicom.write.codes import Code
from vcdr_dicom.dicom.write.objects import Reference, by_study, item, new_object, person_name, plain_text, restamp

_ORGANISATION = f"Reviewers of {PRODUCT} at this site"
_READ_FROM_EVIDENCE = (
    "PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime"
)  # fmt: skip


class Verifier(NamedTuple):
    name: str
    verified_at: datetime


def new_report(
    header: Header,
    root: Dataset,
    *,
    instance_uid: str,
    series_number: int,
    description: str,
    evidence: Sequence[Reference],
    predecessors: Sequence[Reference] = (),
    verifiers: Sequence[Verifier] = (),
) -> Dataset:
    """`evidence` is the photographs that it rests on, of any study."""
    common = new_object(
        header,
        sop_class_uid=ComprehensiveSRStorage,
        instance_uid=instance_uid,
        modality="SR",
        series_number=series_number,
        description=description,
    )
    # highdicom copies the content it is given and searches it three times, which costs more than all the rest.
    title = sr.ContainerContentItem(root.ConceptNameCodeSequence[0])
    title.ContentSequence = sr.ContentSequence()
    report = sr.ComprehensiveSR(
        evidence=[as_object(Reference.to_source(header))],
        content=title,
        series_instance_uid=common.SeriesInstanceUID,
        series_number=series_number,
        sop_instance_uid=instance_uid,
        instance_number=1,
        is_complete=True,
        is_final=True,
        record_evidence=False,
        previous_versions=[as_object(each) for each in predecessors] or None,
    )
    own = [each for each in evidence if each.study_uid == header.study_uid]
    report.update(
        item(
            CurrentRequestedProcedureEvidenceSequence=by_study(own) or None,
            PertinentOtherEvidenceSequence=by_study(each for each in evidence if each not in own) or None,
            VerificationFlag="VERIFIED" if verifiers else "UNVERIFIED",
            VerifyingObserverSequence=[_verifying_observer(each) for each in verifiers] or None,
        )
    )
    report.CodingSchemeIdentificationSequence = [codes.private_scheme_item()]
    _separate(root)
    report.update(root)
    report.update(common)
    restamp(report)
    return report


def _separate(parent: Dataset) -> None:
    """highdicom's templates call their items continuous prose, which viewers run together without their names."""
    parent.ContinuityOfContent = "SEPARATE"
    for child in parent.get("ContentSequence", ()):
        if isinstance(child, sr.ContainerContentItem):
            _separate(child)


def as_object(reference: Reference) -> Dataset:
    """Without its patient: highdicom refuses, or quotes in a warning, values that must be copied as they were sent."""
    return item(
        SOPClassUID=reference.sop_class_uid,
        SOPInstanceUID=reference.sop_instance_uid,
        SeriesInstanceUID=reference.series_uid,
        StudyInstanceUID=reference.study_uid,
        **dict.fromkeys(_READ_FROM_EVIDENCE, ""),
    )


def _verifying_observer(verifier: Verifier) -> Dataset:
    return item(
        VerifyingObserverName=person_name(verifier.name),
        VerifyingObserverIdentificationCodeSequence=[],
        VerifyingOrganization=_ORGANISATION,
        VerificationDateTime=f"{verifier.verified_at.astimezone():%Y%m%d%H%M%S%z}",
    )


def observers(verifiers: Sequence[Verifier]) -> sr.ObservationContext:
    """The product, and the last verifier."""
    person = sr.PersonObserverIdentifyingAttributes(name=person_name(verifiers[-1].name)) if verifiers else None
    return sr.ObservationContext(
        observer_person_context=sr.ObserverContext(concept(codes.PERSON), person) if person else None,
        observer_device_context=_device(),
    )


@cache
def _device() -> sr.ObserverContext:
    device = sr.DeviceObserverIdentifyingAttributes(uid=derive_uid(PRODUCT), name=PRODUCT)
    return sr.ObserverContext(concept(codes.DEVICE), device)


@cache
def concept(code: Code) -> sr.CodedConcept:
    """Shared between reports: never change one."""
    return sr.CodedConcept(*code)


def text(name: Code, value: str, relationship: str = "CONTAINS") -> sr.TextContentItem:
    return sr.TextContentItem(concept(name), plain_text(value), relationship)


@cache
def coded(name: Code, value: Code, relationship: str = "CONTAINS") -> sr.CodeContentItem:
    """Shared between reports: never change one."""
    return sr.CodeContentItem(concept(name), concept(value), relationship)


def number(name: Code, value: float, unit: Code) -> sr.NumContentItem:
    return sr.NumContentItem(concept(name), float(f"{value:.6g}"), concept(unit), relationship_type="CONTAINS")


def container(name: Code, children: Sequence[sr.ContentItem]) -> sr.ContainerContentItem:
    parent = sr.ContainerContentItem(concept(name), relationship_type="CONTAINS")
    parent.ContentSequence = sr.ContentSequence(children)
    return parent
