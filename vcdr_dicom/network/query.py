"""Query/Retrieve on the Study Root model, hierarchical, as every PACS supports it (PS3.4 annex C)."""

from collections.abc import Iterable, Mapping
from typing import Self

from pydicom import DataElement, Dataset, config
from pydicom.datadict import dictionary_VR
from pynetdicom.association import Association
from pynetdicom.presentation import build_context
from pynetdicom.status import QR_FIND_SERVICE_CLASS_STATUS, QR_MOVE_SERVICE_CLASS_STATUS

from vcdr_dicom.errors import VcdrError
from vcdr_dicom.network.contexts import FIND, MOVE, SENT_SYNTAXES
from vcdr_dicom.network.options import Destination
from vcdr_dicom.network.requestor import Unreachable, associate

MOVE_TIMEOUT_SECONDS = 900
"""A PACS may be silent while it recalls a study from slow storage."""
_PENDING = (0xFF00, 0xFF01)
_UNKNOWN_DESTINATION = 0xA801
_LOW_PRIORITY = 2

Keys = Mapping[str, str | list[str]]
"""Attribute keywords, each with the value to match, or with "" to have it returned."""


class QueryFailed(VcdrError):
    """The PACS answered, but not with success."""


class Archive:
    def __init__(self, source: Destination, ae_title: str) -> None:
        self._source = source
        self._ae_title = ae_title
        self._association: Association | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if self._association and kind:
            self._association.abort()
        elif self._association:
            self._association.release()

    def find(self, level: str, keys: Keys) -> list[Dataset]:
        association = self._open(self._source.timeout_seconds)
        responses = list(association.send_c_find(_identifier(level, keys), FIND, priority=_LOW_PRIORITY))
        matches = [match for answer, match in responses if answer.get("Status") in _PENDING]
        status = self._final_status(responses)
        if status or None in matches:
            meaning = QR_FIND_SERVICE_CLASS_STATUS.get(status, ("", ""))[1] or "an answer could not be read"
            raise QueryFailed(f"{self._source.address} failed a {level} query: 0x{status:04X} {meaning}")
        return [match for match in matches if match]

    def move(self, level: str, keys: Keys) -> None:
        """Has the PACS send the objects to our own AE title, and returns when it has."""
        association = self._open(max(MOVE_TIMEOUT_SECONDS, self._source.timeout_seconds))
        responses = association.send_c_move(_identifier(level, keys), self._ae_title, MOVE, priority=_LOW_PRIORITY)
        status = self._final_status(responses)
        if status == _UNKNOWN_DESTINATION:
            raise Unreachable(f"{self._source.address} does not know {self._ae_title}: register it as a destination")
        if status:
            meaning = QR_MOVE_SERVICE_CLASS_STATUS.get(status, ("", "failure"))[1]
            raise QueryFailed(f"{self._source.address} failed a retrieval: 0x{status:04X} {meaning}")

    def _open(self, timeout_seconds: float) -> Association:
        if not (self._association and self._association.is_established):
            offers = [build_context(model, list(SENT_SYNTAXES)) for model in (FIND, MOVE)]
            self._association = associate(self._source, self._ae_title, offers)
        if self._association.rejected_contexts:
            raise Unreachable(f"{self._source.address} does not offer Study Root C-FIND and C-MOVE to {self._ae_title}")
        self._association.dimse_timeout = timeout_seconds
        return self._association

    def _final_status(self, responses: Iterable[tuple[Dataset, Dataset | None]]) -> int:
        *_, (answer, _) = responses
        if "Status" not in answer:
            raise Unreachable(f"{self._source.address} broke off: is {self._ae_title} allowed to query and retrieve?")
        return int(answer.Status)


def _identifier(level: str, keys: Keys) -> Dataset:
    identifier = Dataset()
    identifier.QueryRetrieveLevel = level
    if not all("".join(value).isascii() for value in keys.values()):
        identifier.SpecificCharacterSet = "ISO_IR 192"
    for keyword, value in keys.items():
        # The PACS's own UIDs go back to it as they came, legal or not.
        identifier.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE))
    return identifier
