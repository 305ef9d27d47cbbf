"""STOW-RS (PS3.18 section 10.5).

Not through dicomweb-client, which follows a redirect to a login page and takes its 200 for success.
"""

import io
import uuid
from base64 import b64encode
from functools import partial
from pathlib import Path
from urllib.parse import quote

import requests
from pydicom import Dataset, dcmread

from vcdr_dicom.errors import VcdrError
from vcdr_dicom.network.dicomweb.answers import NO_SEARCH, receipt_for
from vcdr_dicom.network.fallback import send_file
from vcdr_dicom.network.https import TlsAdapter
from vcdr_dicom.network.options import Destination
from vcdr_dicom.network.receipt import Receipt


class WebService:
    """A DICOMweb service, with its TLS and its secret."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._session = requests.Session()
        # A proxy named in the environment is for the internet; patients' results must not go through it.
        self._session.trust_env = False
        self._session.mount("https://", TlsAdapter(destination.tls))

    def close(self) -> None:
        self._session.close()

    def request(
        self, method: str, path: str, headers: dict[str, str], body: bytes | None = None, *, stream: bool = False
    ) -> requests.Response:
        destination = self._destination
        try:
            return self._session.request(
                method,
                f"{destination.address.rstrip('/')}/{path}",
                data=body,
                headers={"Accept": "application/dicom+json"} | headers | _authorisation(destination),
                timeout=destination.timeout_seconds,
                allow_redirects=False,
                stream=stream,
            )
        except (requests.exceptions.InvalidHeader, UnicodeError):  # Their messages quote the secret.
            raise VcdrError(f"the secret for {destination.address} is not one line of plain text") from None
        except OSError as error:
            raise VcdrError(f"cannot reach {destination.address}: {error}") from error


class StowSender(WebService):
    def send(self, path: Path) -> Receipt:
        return send_file(path, self._store)

    def _store(self, content: bytes) -> Receipt:
        sent = dcmread(io.BytesIO(content), stop_before_pixels=True)
        boundary = uuid.uuid4().hex
        body = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n".encode() + content
        body += f"\r\n--{boundary}--\r\n".encode()
        headers = {"Content-Type": f'multipart/related; type="application/dicom"; boundary={boundary}'}
        try:
            answer = self.request("POST", "studies", headers, body)
            return receipt_for(answer, sent.file_meta.MediaStorageSOPInstanceUID, partial(self._search, sent))
        except VcdrError as error:
            return Receipt.away(str(error))

    def _search(self, sent: Dataset) -> requests.Response:
        uids = sent.StudyInstanceUID, sent.SeriesInstanceUID, sent.SOPInstanceUID
        study, series, instance = (quote(uid, safe="") for uid in uids)
        return self.request("GET", f"studies/{study}/series/{series}/instances?SOPInstanceUID={instance}", {})

    def check(self) -> None:
        # A search for a study that cannot exist.
        response = self.request("GET", f"studies?StudyInstanceUID=2.25.{uuid.uuid4().int}", {})
        if response.status_code not in (200, 204, *NO_SEARCH) or is_a_page(response):
            raise VcdrError(f"{self._destination.address} answered {describe(response)}")


def _authorisation(destination: Destination) -> dict[str, str]:
    if not (secret := destination.read_secret()):
        return {}
    if destination.username:
        return {"Authorization": f"Basic {b64encode(f'{destination.username}:{secret}'.encode()).decode()}"}
    return {"Authorization": f"Bearer {secret}"}


def is_a_page(response: requests.Response) -> bool:
    content_type = response.headers.get("Content-Type", "").lower()
    return response.ok and bool(response.content) and not ("json" in content_type or "dicom" in content_type)


def describe(response: requests.Response) -> str:
    remark = ", with a page that is not DICOMweb" if is_a_page(response) else ""
    return f"HTTP {response.status_code} {response.reason}{remark}"
