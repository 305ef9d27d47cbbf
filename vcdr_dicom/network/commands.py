"""The C-ECHO and C-STORE command sets (PS3.7 section 9.3), read without judging the sender's UIDs."""

from dataclasses import dataclass
from enum import IntEnum
from io import BytesIO
from typing import Self

from pydicom import DataElement, Dataset, config
from pydicom.datadict import keyword_for_tag
from pydicom.filereader import data_element_generator
from pynetdicom.dsutils import encode

from vcdr_dicom.network.wire import ProtocolError

C_STORE, C_ECHO = 0x0001, 0x0030
_RESPONSE = 0x8000
_NO_DATA_SET = 0x0101


class Answer(IntEnum):
    SUCCESS = 0x0000
    OUT_OF_RESOURCES = 0xA700
    TOO_LARGE = 0xC001


def unchecked_uid(keyword: str, value: str) -> DataElement:
    return DataElement(keyword, "UI", value, validation_mode=config.IGNORE)


@dataclass(frozen=True, kw_only=True)
class Command:
    field: int
    message_id: int
    has_dataset: bool
    sop_class_uid: str
    sop_instance_uid: str
    move_originator: str

    @classmethod
    def decode(cls, encoded: bytes) -> Self:
        try:
            elements = data_element_generator(BytesIO(encoded), is_implicit_VR=True, is_little_endian=True)
            values = {keyword_for_tag(element.tag): bytes(element.value or b"") for element in elements}
            return cls(
                field=_number(values["CommandField"]),
                message_id=_number(values["MessageID"]),
                has_dataset=_number(values["CommandDataSetType"]) != _NO_DATA_SET,
                sop_class_uid=_text(values["AffectedSOPClassUID"]),
                sop_instance_uid=_text(values.get("AffectedSOPInstanceUID", b"")),
                move_originator=_text(values.get("MoveOriginatorApplicationEntityTitle", b"")),
            )
        except Exception as error:
            raise ProtocolError("the command set is malformed") from error

    def encode_response(self, answer: Answer, comment: str = "") -> bytes:
        response = Dataset()
        response.add(unchecked_uid("AffectedSOPClassUID", self.sop_class_uid))
        response.CommandField = self.field | _RESPONSE
        response.MessageIDBeingRespondedTo = self.message_id
        response.CommandDataSetType = _NO_DATA_SET
        response.Status = int(answer)
        if comment:
            response.ErrorComment = comment
        if self.sop_instance_uid:
            response.add(unchecked_uid("AffectedSOPInstanceUID", self.sop_instance_uid))
        body = encode(response, True, True) or b""
        group_length = Dataset()
        group_length.CommandGroupLength = len(body)
        return (encode(group_length, True, True) or b"") + body


def _number(value: bytes) -> int:
    return int.from_bytes(value[:2], "little")


def _text(value: bytes) -> str:
    # Some devices leave junk after a NUL.
    return value.partition(b"\0")[0].decode("latin-1").strip()
