"""The Storage SCU."""

import threading
from pathlib import Path

from pydicom import Dataset, dcmread
from pydicom.errors import InvalidDicomError
from pydicom.uid import UID
from pynetdicom.association import Association
from pynetdicom.presentation import build_context

from vcdr_dicom.errors import VcdrError
from vcdr_dicom.network.contexts import SENT_CLASSES, SENT_SYNTAXES, VERIFICATION
from vcdr_dicom.network.options import Destination
from vcdr_dicom.network.receipt import Receipt, Verdict
from vcdr_dicom.network.requestor import associate

# An open association takes one of the PACS's few places, and pynetdicom polls for as long as it lasts.
LINGER_SECONDS = 2.0


class StoreSender:
    def __init__(self, destination: Destination, calling_ae_title: str) -> None:
        self._destination = destination
        self._calling_ae_title = calling_ae_title
        self._association: Association | None = None
        self._offered = {(sop_class, SENT_SYNTAXES) for sop_class in (VERIFICATION, *SENT_CLASSES.values())}
        self._lock = threading.RLock()
        self._linger: threading.Timer | None = None

    def send(self, path: Path) -> Receipt:
        try:
            dataset = dcmread(path)
        except (OSError, InvalidDicomError) as error:
            return Receipt(Verdict.TRY_LATER, f"cannot read the object to send: {error}")
        with self._lock:
            self._offer(dataset)
            was_open = self._association is not None
            receipt = self._store(dataset)
            if was_open and receipt.verdict is Verdict.TRY_LATER and receipt.status is None and not receipt.unreachable:
                # The PACS may just have dropped an association that was idle.
                receipt = self._store(dataset)
            self._close_when_idle()
            return receipt

    def check(self) -> None:
        with self._lock:
            try:
                association = self._open()
                accepted = _accepted(association)
                if VERIFICATION in accepted and association.send_c_echo().get("Status") != 0:
                    raise VcdrError(f"{self._destination.address} did not answer C-ECHO with success")
            finally:
                self.close()
        if refused := [kind for kind in self._destination.objects if SENT_CLASSES[kind] not in accepted]:
            raise VcdrError(f"{self._destination.address} does not accept {', '.join(refused)} objects")

    def close(self) -> None:
        with self._lock:
            if self._linger:
                self._linger.cancel()
            if self._association:
                self._association.release()
            self._association = None

    def _offer(self, dataset: Dataset) -> None:
        syntax = dataset.file_meta.TransferSyntaxUID
        offer = (dataset.SOPClassUID, SENT_SYNTAXES if syntax in SENT_SYNTAXES else (syntax,))
        if offer not in self._offered:
            self._offered.add(offer)
            self.close()

    def _open(self) -> Association:
        if not (self._association and self._association.is_established):
            offers = [build_context(sop_class, list(syntaxes)) for sop_class, syntaxes in sorted(self._offered)]
            self._association = associate(self._destination, self._calling_ae_title, offers)
        return self._association

    def _store(self, dataset: Dataset) -> Receipt:
        try:
            association = self._open()
        except VcdrError as error:
            return Receipt.away(str(error))
        refusal = Receipt(Verdict.REFUSED, f"the destination does not accept {dataset.SOPClassUID.name}")
        if dataset.SOPClassUID not in _accepted(association):
            return refusal
        try:
            answer = association.send_c_store(dataset)
        except ValueError:  # The class was accepted, but in no transfer syntax that fits.
            return refusal
        except RuntimeError:  # The association ended a moment ago.
            answer = Dataset()
        if "Status" in answer:
            return Receipt.of_status(answer.Status, str(answer.get("ErrorComment", "")))
        association.abort()
        self._association = None
        # Not `away`: a PACS that breaks off at one kind of object must still get the others.
        return Receipt(Verdict.TRY_LATER, "the destination broke off or gave no answer in time")

    def _close_when_idle(self) -> None:
        if self._linger:
            self._linger.cancel()
        self._linger = threading.Timer(LINGER_SECONDS, self.close)
        self._linger.start()


def _accepted(association: Association) -> set[UID | None]:
    return {context.abstract_syntax for context in association.accepted_contexts}
