"""Encoding sequences ahead of pydicom's writer, which searches a nested item again at every level above it.

Most of their elements are the same few codes, which need encoding only once.
"""

import struct
from functools import lru_cache

from pydicom import Dataset
from pydicom.charset import convert_encodings, default_encoding
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import correct_ambiguous_vr, write_data_element
from pydicom.tag import ItemTag

_ITEM = struct.Struct("<HHI")
_SEQUENCE = struct.Struct("<HH2s2xI")
"""The heads of an item and of a sequence, in Explicit VR Little Endian (PS3.5 sections 7.5 and 7.1.2)."""


def with_encoded_sequences(dataset: Dataset) -> Dataset:
    """A copy as if read from an Explicit VR file, whose unread elements pydicom writes back as they are."""
    stated = dataset.get("SpecificCharacterSet")
    encodings = tuple(convert_encodings(stated))
    copy = correct_ambiguous_vr(Dataset({each.tag: each for each in dataset if each.VR != "SQ"}), True)
    for element in dataset:
        if element.VR == "SQ":
            data = _items(element, encodings)
            copy[element.tag] = RawDataElement(element.tag, "SQ", len(data), data, 0, False, True)
    copy.file_meta = dataset.file_meta
    copy.set_original_encoding(False, True, list(encodings) if stated else default_encoding)
    return copy


def _items(sequence: DataElement, encodings: tuple[str, ...]) -> bytes:
    items = (b"".join(_element(each, encodings) for each in item) for item in sequence.value)
    return b"".join(_ITEM.pack(ItemTag.group, ItemTag.element, len(item)) + item for item in items)


def _element(element: DataElement, encodings: tuple[str, ...]) -> bytes:
    if element.VR == "SQ":
        data = _items(element, encodings)
        return _SEQUENCE.pack(element.tag.group, element.tag.element, b"SQ", len(data)) + data
    if element.VR in ("CS", "SH", "LO") and isinstance(element.value, str):
        return _word(int(element.tag), element.VR, element.value, encodings)
    return _written(element, encodings)


@lru_cache(maxsize=512)
def _word(tag: int, vr: str, value: str, encodings: tuple[str, ...]) -> bytes:
    return _written(DataElement(tag, vr, value, already_converted=True), encodings)


def _written(element: DataElement, encodings: tuple[str, ...]) -> bytes:
    buffer = DicomBytesIO()
    buffer.is_implicit_VR, buffer.is_little_endian = False, True
    write_data_element(buffer, element, list(encodings))
    return buffer.getvalue()
