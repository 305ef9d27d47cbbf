"""Real Orthanc, PostgreSQL and Redis servers on loopback."""

import io
import json
import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import pydicom
import requests

from tests.support.needs import missing, need_module, need_program
from tests.support.process import Process, free_port, is_listening

DICOMWEB_PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")


class Orthanc(Process):
    """Keyword arguments are added to its configuration file."""

    def __init__(self, folder, **config):
        super().__init__(folder, [need_program("Orthanc"), "orthanc.json"], {**os.environ, "TCP_NODELAY": "1"})
        if not DICOMWEB_PLUGIN.exists():
            missing("Orthanc's DICOMweb plug-in")
        self.port, self.http_port = free_port(), free_port()
        self.address = f"ORTHANC@127.0.0.1:{self.port}"
        self.url = f"http://127.0.0.1:{self.http_port}"
        self.dicomweb_url = f"{self.url}/dicom-web"
        defaults = {
            "DicomAet": "ORTHANC",
            "DicomPort": self.port,
            "HttpPort": self.http_port,
            "RemoteAccessAllowed": False,
            "AuthenticationEnabled": False,
            "Plugins": [str(DICOMWEB_PLUGIN)],
            "DicomWeb": {"Enable": True},
        }
        (self.folder / "orthanc.json").write_text(json.dumps(defaults | config))

    def is_ready(self):
        return is_listening(self.http_port) and is_listening(self.port)

    def call(self, method, path, **arguments):
        response = requests.request(method, self.url + path, timeout=60, **arguments)
        response.raise_for_status()
        return response

    def count(self):
        return self.call("GET", "/statistics").json()["CountInstances"]

    def instances(self):
        files = (self.call("GET", f"/instances/{key}/file") for key in self.call("GET", "/instances").json())
        return [pydicom.dcmread(io.BytesIO(file.content)) for file in files]

    def upload(self, source):
        """Takes a path or a dataset."""
        if isinstance(source, pydicom.Dataset):
            source.save_as(buffer := io.BytesIO(), enforce_file_format=True)
        content = buffer.getvalue() if isinstance(source, pydicom.Dataset) else Path(source).read_bytes()
        self.call("POST", "/instances", data=content)

    def know(self, ae_title, port):
        """Lets that AE query, and be the target of a C-MOVE."""
        self.call("PUT", f"/modalities/{ae_title}", json={"AET": ae_title, "Host": "127.0.0.1", "Port": port})

    def clear(self):
        for patient in self.call("GET", "/patients").json():
            self.call("DELETE", f"/patients/{patient}")


class Postgres(Process):
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave.

    def __init__(self):
        need_module("psycopg")
        self._programs = Path(need_program("initdb")).resolve().parent
        self.port = free_port()
        # PostgreSQL refuses to run as root, and no other user can enter pytest's folders.
        account = {"user": "nobody"} if os.geteuid() == 0 else {}
        options = ["-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", "", "-c", "max_connections=200"]
        options += ["-c", "fsync=off"]  # Tests kill the server, but never the machine.
        super().__init__(tempfile.mkdtemp(prefix="vcdr-postgres-"), [self._programs / "postgres", *options], **account)
        if account:
            shutil.chown(self.folder, **account)
        initdb = [self._programs / "initdb", "data", "-U", "vcdr", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
        subprocess.run(initdb, cwd=self.folder, check=True, capture_output=True, **account)

    def _client(self, program, *arguments):
        command = [self._programs / program, "-h", "127.0.0.1", "-p", str(self.port), "-U", "vcdr", *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    def is_ready(self):
        return is_listening(self.port) and self._client("pg_isready", "-d", "postgres").returncode == 0

    def _execute(self, statement):
        import psycopg

        with psycopg.connect(f"postgresql://vcdr@127.0.0.1:{self.port}/postgres", autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self, copy_of="template1"):
        """Its URL. It is empty, unless `copy_of` is the URL of one that nobody has open."""
        name = f"test_{uuid.uuid4().hex}"
        self._execute(f"CREATE DATABASE {name} TEMPLATE {copy_of.rpartition('/')[2]} STRATEGY FILE_COPY")
        return f"postgresql+psycopg://vcdr@127.0.0.1:{self.port}/{name}"

    def drop_database(self, url):
        self._execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def kill(self):
        # Its children have process groups of their own; SIGQUIT is how it ends them all with no clean-up.
        if self.process is not None:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait(90)
        super().kill()

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)


class PgBouncer(Process):
    """In transaction mode. It wipes a server's session after each transaction, so that relying on one always fails."""

    def __init__(self, postgres):
        self.port, self._postgres = free_port(), postgres
        account = {"user": "nobody"} if os.geteuid() == 0 else {}
        super().__init__(postgres.folder / f"pooler-{self.port}", [need_program("pgbouncer"), "pooler.ini"], **account)
        (self.folder / "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=vcdr\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\nserver_reset_query_always = 1\n"
        )

    def is_ready(self):
        return is_listening(self.port)

    def new_database(self):
        return self._postgres.new_database().replace(f":{self._postgres.port}/", f":{self.port}/")


class Redis(Process):
    """Keeps nothing across a restart."""

    def __init__(self, folder):
        need_module("celery")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        super().__init__(
            folder, [need_program("redis-server"), "--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        )

    def is_ready(self):
        return is_listening(self.port)

    def flush(self):
        subprocess.run([need_program("redis-cli"), "-p", str(self.port), "flushall"], check=True, capture_output=True)
