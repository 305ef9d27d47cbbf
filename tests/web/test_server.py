"""The real server, on loopback."""

import ssl
from contextlib import contextmanager

import httpx2
import pytest
from structlog.testing import capture_logs

from tests.support.certificates import Authority
from tests.support.core import open_migrated
from tests.support.web import Browser
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.settings import Settings
from vcdr_dicom.web.server import WebServer

RELAYED = {"X-Forwarded-For": "192.0.2.1", "X-Forwarded-Proto": "https"}


@contextmanager
def running(folder, **settings):
    with open_migrated(Settings(data_dir=folder, **{"web_port": 0} | settings)) as context:
        server = WebServer(context)
        server.start()
        try:
            yield server
        finally:
            server.stop()


def get(server, scheme="http", **options):
    return httpx2.get(f"{scheme}://127.0.0.1:{server.port}/login", trust_env=False, timeout=60, **options)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"web_host": "0.0.0.0"}, "needs HTTPS"),
        ({"web_tls_cert": "cert.pem"}, "go together"),
        ({"web_tls_cert": "absent.pem", "web_tls_key": "absent.key"}, "cannot use web_tls_cert"),
    ],
)
def test_unsafe_or_broken_settings_stop_the_start(tmp_path, settings, cause):
    with pytest.raises(VcdrError, match=cause), running(tmp_path, **settings):
        pass


def test_the_first_start_says_how_to_make_a_user_and_a_taken_port_is_named(tmp_path):
    with capture_logs() as events, running(tmp_path) as server:
        assert f"vcdr user add NAME --role admin --data-dir {tmp_path}" in events[-1]["hint"]
        with pytest.raises(VcdrError, match="web_port"), running(tmp_path, web_port=server.port):
            pass


def test_its_own_https_gives_a_secure_cookie(tmp_path):
    tls = Authority(tmp_path).issue("web")
    with running(tmp_path, web_tls_cert=tls.certificate, web_tls_key=tls.private_key) as server:
        answer = get(server, "https", verify=ssl.create_default_context(cafile=tls.trusted))
    assert answer.headers["set-cookie"].startswith("__Host-vcdr=")
    assert "Secure" in answer.headers["set-cookie"]
    assert "max-age" in answer.headers["strict-transport-security"]


def test_only_a_declared_proxy_is_believed_and_only_for_https(tmp_path):
    with running(tmp_path) as server:
        assert get(server).status_code == 200
        assert get(server, headers=RELAYED).status_code == 403
    with running(tmp_path, web_trusted_proxies=["127.0.0.1"]) as server:
        assert "Secure" in get(server, headers=RELAYED).headers["set-cookie"]
        assert get(server, headers=RELAYED | {"X-Forwarded-Proto": "http"}).status_code == 403


def test_plain_http_from_another_machine_reaches_only_the_probes(app):
    remote = Browser(app, "192.0.2.1")
    assert [remote.get(path).status_code for path in ("/login", "/api/results", "/healthz")] == [403, 403, 200]


def test_answers_forbid_foreign_scripts_frames_and_caches(app):
    for path in ("/login", "/absent", "/api/results"):
        headers = Browser(app).get(path).headers
        assert "default-src 'none'" in headers["content-security-policy"]
        assert "script-src 'self';" in headers["content-security-policy"]
        assert "frame-ancestors 'none'" in headers["content-security-policy"]
        assert headers["cache-control"] == "no-store"
