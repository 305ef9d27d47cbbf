"""The Storage SCU."""

import threading
from contextlib import closing, suppress
from pathlib import Path

from pydicom import dcmread
from pydicom.errors import InvalidDicomError
from pydicom.uid import UID
from pynetdicom.dsutils import encode, split_dataset

from vcdr_dicom.errors import VcdrError
from vcdr_dicom.network.commands import Operation
from vcdr_dicom.network.contexts import SENT_CLASSES, SENT_SYNTAXES, VERIFICATION
from vcdr_dicom.network.options import Destination
from vcdr_dicom.network.receipt import Receipt, Verdict
from vcdr_dicom.network.requestor import Broken, Requestor

LINGER_SECONDS = 2.0
"""How long an association stays open for the next object. It takes one of the PACS's few places."""


class StoreSender:
    def __init__(self, destination: Destination, calling_ae_title: str) -> None:
        self._destination = destination
        self._calling_ae_title = calling_ae_title
        self._association: Requestor | None = None
        self._offers = [(sop_class, SENT_SYNTAXES) for sop_class in (VERIFICATION, *SENT_CLASSES.values())]
        self._lock = threading.RLock()
        self._linger: threading.Timer | None = None

    def send(self, path: Path) -> Receipt:
        with self._lock:
            try:
                return self._send_or_resend(path)
            except Broken as error:
                # Not `away`: a PACS that breaks off at one kind of object must still get the others.
                return Receipt(Verdict.TRY_LATER, str(error))
            except VcdrError as error:
                return Receipt.away(str(error))
            except (OSError, InvalidDicomError) as error:
                return Receipt(Verdict.TRY_LATER, f"cannot read the object to send: {error}")
            finally:
                self._close_when_idle()

    def check(self) -> None:
        with self._lock, closing(self):
            association = self._open()
            if echo := association.context(VERIFICATION, SENT_SYNTAXES):
                response, _ = next(association.request(echo, Operation.ECHO))
                if response.status:
                    raise VcdrError(f"{self._destination.address} answered C-ECHO with 0x{response.status:04X}")
        wanted = self._destination.objects
        if refused := [kind for kind in wanted if not association.context(SENT_CLASSES[kind], SENT_SYNTAXES)]:
            raise VcdrError(f"{self._destination.address} does not accept {', '.join(refused)} objects")

    def close(self) -> None:
        with self._lock:
            if self._linger:
                self._linger.cancel()
            if self._association:
                self._association.release()

    def _send_or_resend(self, path: Path) -> Receipt:
        if self._association and self._association.is_open:
            with suppress(Broken):  # The PACS may have dropped the association while it was idle.
                return self._store(path)
        return self._store(path)

    def _store(self, path: Path) -> Receipt:
        meta, offset = split_dataset(path)
        sop_class, syntax = UID(meta.MediaStorageSOPClassUID), UID(meta.TransferSyntaxUID)
        syntaxes = SENT_SYNTAXES if syntax in SENT_SYNTAXES else (syntax,)
        if (sop_class, syntaxes) not in self._offers:
            self._offers.append((sop_class, syntaxes))
            self.close()
        association = self._open()
        if not (context := association.context(sop_class, syntaxes)):
            return Receipt(Verdict.REFUSED, f"the destination does not accept {sop_class.name}")
        if context.syntax == syntax:
            content = path.read_bytes()[offset:]
        else:
            content = encode(dcmread(path), context.syntax.is_implicit_VR, True) or b""
        instance = meta.MediaStorageSOPInstanceUID
        response, _ = next(association.request(context, Operation.STORE, content, AffectedSOPInstanceUID=instance))
        return Receipt.of_status(response.status, response.comment)

    def _open(self) -> Requestor:
        if not (self._association and self._association.is_open):
            self._association = Requestor(self._destination, self._calling_ae_title, self._offers)
        return self._association

    def _close_when_idle(self) -> None:
        if self._linger:
            self._linger.cancel()
        self._linger = threading.Timer(LINGER_SECONDS, self.close)
        self._linger.start()
