import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import requests
from pydicom import dcmread, uid

from tests.network.peers import write_object
from tests.support.process import free_port
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.network.options import Destination, Tls
from vcdr_dicom.network.receipt import Disposition
from vcdr_dicom.network.sender import open_sender
from vcdr_dicom.network.tls import server_context


@pytest.fixture
def path(tmp_path):
    return write_object(tmp_path, uid.ComprehensiveSRStorage)


def send(path, address, **options):
    with contextlib.closing(open_sender(Destination(address=address, **options), "VCDR")) as sender:
        return sender.send(path)


@contextlib.contextmanager
def scripted_server(code=200, body="", content_type="application/dicom+json", tls=None, retry_after=None, search=None):
    """`search` gives the status and body for a path. Without one, the service only stores."""
    authorisations = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            authorisations.append(self.headers["Authorization"])
            self.send_response(code)
            self.send_header("Content-Type", content_type)
            self.send_header("Location", "/login")
            if retry_after:
                self.send_header("Retry-After", retry_after)
            self.end_headers()
            self.wfile.write(body.encode())

        def do_GET(self):
            status, found = search(self.path) if search else (405, "")
            self.send_response(status)
            self.end_headers()
            self.wfile.write(found.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = server_context(tls).wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/web", authorisations
        finally:
            server.shutdown()


def with_reason(sequence, tag, status):
    return json.dumps({sequence: {"vr": "SQ", "Value": [{tag: {"vr": "US", "Value": [status]}}]}})


def in_xml(sequence, tag, value):
    item = f'<Item number="1"><DicomAttribute tag="{tag}"><Value number="1">{value}</Value></DicomAttribute></Item>'
    return (
        '<?xml version="1.0"?><NativeDicomModel xmlns="http://dicom.nema.org/PS3.19/models/NativeDICOM">'
        f'<DicomAttribute tag="{sequence}" vr="SQ">{item}</DicomAttribute></NativeDicomModel>'
    )


def test_an_object_reaches_orthanc_unchanged(orthanc, path):
    assert send(path, orthanc.dicomweb_url + "/").disposition is Disposition.DELIVERED
    assert orthanc.instances() == [dcmread(path)]


def test_the_check_tells_a_dicomweb_root_from_a_wrong_path(orthanc):
    with contextlib.closing(open_sender(Destination(address=orthanc.dicomweb_url), "VCDR")) as sender:
        sender.check()
    wrong = open_sender(Destination(address=orthanc.url + "/wrong"), "VCDR")
    with contextlib.closing(wrong), pytest.raises(VcdrError, match="HTTP 404"):
        wrong.check()


@pytest.mark.parametrize(
    ("answer", "disposition", "unreachable"),
    [
        ((200,), Disposition.DELIVERED, False),
        ((202, with_reason("00081199", "00081196", 0xB000)), Disposition.WARNING, False),
        ((202, with_reason("00081198", "00081197", 0x0122)), Disposition.REFUSED, False),
        ((200, with_reason("00081198", "00081197", 0xC000)), Disposition.REFUSED, False),
        ((409, with_reason("00081198", "00081197", 0xA700)), Disposition.TRY_LATER, False),
        ((409, "<NativeDicomModel/>", "application/dicom+xml"), Disposition.REFUSED, False),
        ((409, with_reason("00081198", "00081197", 0xB00F)), Disposition.TRY_LATER, False),
        ((409, with_reason("00081198", "00081197", 0xB00E)), Disposition.WARNING, False),
        ((409, with_reason("00081199", "00081196", 0xB000)), Disposition.REFUSED, False),
        ((202, with_reason("0008119a", "00081197", None)), Disposition.TRY_LATER, False),
        ((503, with_reason("00081198", "00081197", 0xC000)), Disposition.TRY_LATER, True),
        ((202,), Disposition.TRY_LATER, False),
        ((200, '{"error": "oops"}'), Disposition.TRY_LATER, True),
        ((200, '{"00081198": {"Val'), Disposition.TRY_LATER, True),
        ((200, "[" * 5000), Disposition.TRY_LATER, True),
        ((415, "[]"), Disposition.REFUSED, False),
        ((500, '{"error": "oops"}'), Disposition.TRY_LATER, False),
        ((200, "<html>Log in</html>", "text/html"), Disposition.TRY_LATER, True),
        ((302,), Disposition.TRY_LATER, True),
        ((401,), Disposition.TRY_LATER, True),
        ((404,), Disposition.TRY_LATER, True),
        ((503,), Disposition.TRY_LATER, True),
    ],
)
def test_answers_are_told_apart(path, answer, disposition, unreachable):
    with scripted_server(*answer) as (address, _):
        receipt = send(path, address)
    assert (receipt.disposition, receipt.unreachable) == (disposition, unreachable)


@pytest.mark.parametrize("form", [with_reason, lambda *item: f"\ufeff[{with_reason(*item)}]", in_xml])
def test_only_a_confirmed_instance_is_stored_whatever_the_form(path, form):
    for code, item, disposition in [
        (202, ("00081198", "00081197", 0xA700), Disposition.TRY_LATER),
        (202, ("00081198", "00081197", 0x0122), Disposition.REFUSED),
        (202, ("00081199", "00081155", path.stem), Disposition.WARNING),
        (200, ("00081199", "00081155", path.stem), Disposition.DELIVERED),
        (200, ("00081199", "00081155", "1.2.3"), Disposition.REFUSED),
    ]:
        with scripted_server(code, form(*item), "text/plain") as (address, _):
            assert send(path, address).disposition is disposition


@pytest.mark.parametrize("body", ["", "{}", "[]", "<NativeDicomModel/>"])
def test_a_200_that_confirms_nothing_is_not_stored_unless_a_search_says_so(path, body):
    another = json.dumps([{"00080018": {"vr": "UI", "Value": ["1.2.3"]}}])
    for found in (200, ""), (200, "[]"), (204, ""), (200, another), (200, "<html>Log in</html>"), (302, ""), (401, ""):
        with scripted_server(200, body, search=lambda _, found=found: found) as (address, _):
            assert send(path, address).disposition is Disposition.TRY_LATER


def test_behind_a_proxy_that_drops_the_answer_orthancs_search_decides(orthanc, path):
    def passed_on(asked):
        answer = requests.get(orthanc.dicomweb_url + asked.removeprefix("/web"), timeout=30)
        return answer.status_code, answer.text

    with scripted_server(search=passed_on) as (address, _):
        assert send(path, address).disposition is Disposition.TRY_LATER
        send(path, orthanc.dicomweb_url)
        assert send(path, address).disposition is Disposition.DELIVERED


@pytest.mark.parametrize(
    ("asked", "seconds"),
    [("120", 120), ("9" * 400, 900), ("Fri, 31 Dec 2100 23:59:59 GMT", 900), ("Sun Nov  6 08:49:37 1994", 0), ("-", 0)],
)
def test_retry_after_is_read_within_a_bound(path, asked, seconds):
    with scripted_server(429, retry_after=asked) as (address, _):
        assert send(path, address).retry_after == seconds


def test_the_systems_authorities_are_trusted_unless_one_is_named(path, server_tls, stranger_tls, monkeypatch):
    with (
        scripted_server(tls=server_tls.model_copy(update={"trusted": None})) as (address, _),
        contextlib.closing(open_sender(Destination(address=address), "VCDR")) as sender,
    ):
        assert sender.send(path).unreachable
        monkeypatch.setenv("SSL_CERT_FILE", str(server_tls.trusted))
        assert sender.send(path).disposition is Disposition.DELIVERED
        assert send(path, address, tls=Tls(trusted=stranger_tls.trusted)).unreachable
        assert send(path, address.replace("127.0.0.1", "localhost")).unreachable


def test_a_server_that_is_down_is_away(path):
    assert send(path, f"http://127.0.0.1:{free_port()}").unreachable


def test_secrets_come_from_a_file_or_the_environment_and_are_never_quoted(path, tmp_path, monkeypatch):
    token = tmp_path / "token"
    token.write_text("abc\n")
    monkeypatch.setenv("PACS_PASSWORD", "pw")
    with scripted_server() as (address, authorisations):
        send(path, address, secret_file=token)
        send(path, address, username="vcdr", secret_env="PACS_PASSWORD")
        assert "NO_SUCH_SECRET" in send(path, address, secret_env="NO_SUCH_SECRET").detail
        token.write_text("hush\nhush")
        assert "hush" not in send(path, address, secret_file=token).detail
    assert authorisations == ["Bearer abc", "Basic dmNkcjpwdw=="]


def test_https_checks_both_sides(path, server_tls, client_tls, stranger_tls):
    with scripted_server(tls=server_tls) as (address, received):
        assert send(path, address, tls=stranger_tls).unreachable
        assert send(path, address, tls=Tls(trusted=server_tls.trusted)).unreachable
        assert send(path, address, tls=client_tls).disposition is Disposition.DELIVERED
    assert len(received) == 1
