"""The content items of a Structured Report (PS3.3 section C.17.3)."""

import re
from collections.abc import Sequence
from typing import Any

from pydicom import Dataset

from vcdr_dicom.analysis.findings import Outline
from vcdr_dicom.dicom import codes
from vcdr_dicom.dicom.codes import Code, code_item
from vcdr_dicom.dicom.objects import Reference, item

CONTAINS, MODIFIES, OBSERVES = "CONTAINS", "HAS CONCEPT MOD", "HAS OBS CONTEXT"

_MOST_CORNERS = 8000
"""Graphic Data has a 16-bit length."""
_FORBIDDEN_IN_TEXT = re.compile(r"[\x00-\x09\x0b\x0e-\x1f\x7f-\x9f]")


def content(
    value_type: str, name: Code | None, relation: str | None, children: Sequence[Dataset] = (), **value: Any
) -> Dataset:
    return item(
        RelationshipType=relation,
        ValueType=value_type,
        ConceptNameCodeSequence=[code_item(name)] if name else None,
        ContentSequence=list(children) or None,
        **value,
    )


def container(name: Code, children: Sequence[Dataset], template: str = "", relation: str | None = CONTAINS) -> Dataset:
    templates = [item(MappingResource="DCMR", TemplateIdentifier=template)] if template else None
    return content(
        "CONTAINER", name, relation, children, ContinuityOfContent="SEPARATE", ContentTemplateSequence=templates
    )


def coded(name: Code, value: Code, relation: str = CONTAINS, children: Sequence[Dataset] = ()) -> Dataset:
    return content("CODE", name, relation, children, ConceptCodeSequence=[code_item(value)])


def text(name: Code, value: str, relation: str = CONTAINS) -> Dataset:
    return content("TEXT", name, relation, TextValue=_FORBIDDEN_IN_TEXT.sub(" ", value))


def uid(name: Code, value: str) -> Dataset:
    return content("UIDREF", name, OBSERVES, UID=value)


def number(name: Code, value: float, unit: Code) -> Dataset:
    measured = item(NumericValue=f"{value:.6g}", MeasurementUnitsCodeSequence=[code_item(unit)])
    return content("NUM", name, CONTAINS, MeasuredValueSequence=[measured])


def image(name: Code | None, source: Reference, relation: str = CONTAINS) -> Dataset:
    return content("IMAGE", name, relation, ReferencedSOPSequence=[source.item()])


def region(outline: Outline, source: Reference) -> Dataset:
    corners = outline[:: 1 + len(outline) // _MOST_CORNERS]
    closed = [float(value) for corner in (*corners, corners[0]) for value in corner]
    on_image = image(codes.SOURCE, source, "SELECTED FROM")
    return content("SCOORD", codes.IMAGE_REGION, CONTAINS, [on_image], GraphicType="POLYLINE", GraphicData=closed)
