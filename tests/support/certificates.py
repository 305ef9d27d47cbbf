"""A throwaway certificate authority for TLS on loopback."""

import subprocess

from tests.support.needs import need_program
from vcdr_dicom.network.options import Tls


class Authority:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self.certificate, self._key = self._make("authority", "-addext", "keyUsage=critical,keyCertSign")

    def issue(self, name, valid_for="IP:127.0.0.1"):
        signer = ["-CA", self.certificate, "-CAkey", self._key]
        uses = ["-addext", f"subjectAltName={valid_for}", "-addext", "basicConstraints=CA:FALSE"]
        certificate, key = self._make(name, *signer, *uses)
        return Tls(certificate=certificate, private_key=key, trusted=self.certificate)

    def _make(self, name, *arguments):
        certificate, key = self._folder / f"{name}.pem", self._folder / f"{name}.key"
        command = [need_program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
        files = ["-subj", f"/CN={name}", "-out", certificate, "-keyout", key]
        subprocess.run([*command, *files, *arguments], check=True, capture_output=True)
        return certificate, key
