"""TLS contexts for both directions. Python's defaults allow TLS 1.2 and later, as BCP 195 asks (PS3.15 B.12)."""

import ssl

from vcdr_dicom.errors import VcdrError
from vcdr_dicom.network.options import Tls


def server_context(tls: Tls) -> ssl.SSLContext:
    context = _context(ssl.Purpose.CLIENT_AUTH, tls)
    if tls.trusted:
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def client_context(tls: Tls) -> ssl.SSLContext:
    return _context(ssl.Purpose.SERVER_AUTH, tls)


def _context(purpose: ssl.Purpose, tls: Tls) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(purpose, cafile=tls.trusted)
        if tls.certificate:
            # Without a password, OpenSSL would wait for one on the terminal.
            context.load_cert_chain(tls.certificate, tls.private_key, password="")
    except OSError as error:
        files = ", ".join(str(path) for path in (tls.certificate, tls.private_key, tls.trusted) if path)
        raise VcdrError(
            f"tls: cannot use {files}: {error}. They must be readable PEM files, "
            "and the key must match the certificate and have no passphrase."
        ) from error
    return context
