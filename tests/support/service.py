"""The product as its users run it: the `vcdr` command in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pydicom

from tests.support.needs import need_program
from tests.support.process import Process, free_port, is_listening

VCDR = Path(sys.executable).with_name("vcdr")


def environment(settings=None):
    """The developer's own VCDR_* variables never reach a test."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("VCDR_")}
    return inherited | {name: str(value) for name, value in (settings or {}).items()}


def run_vcdr(*arguments, env=None, check=True, **options):
    command = [VCDR, *map(str, arguments)]
    done = subprocess.run(command, env=environment(env), capture_output=True, text=True, timeout=300, **options)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def storescu(port, *paths, options=(), check=True):
    """Sends files with DCMTK's storescu, each in the transfer syntax that it has."""
    syntaxes = {}
    for path in paths:
        meta = pydicom.filereader.read_file_meta_info(path)
        syntaxes[meta.MediaStorageSOPClassUID, meta.TransferSyntaxUID] = None
    # storescu proposes one compressed syntax at most, unless it is given a profile.
    profile = [
        "[[TransferSyntaxes]]",
        *(f"[S{n}]\nTransferSyntax1 = {syntax}" for n, (_, syntax) in enumerate(syntaxes, 1)),
        "[[PresentationContexts]]\n[Contexts]",
        *(f"PresentationContext{n} = {sop_class}\\S{n}" for n, (sop_class, _) in enumerate(syntaxes, 1)),
        "[[Profiles]]\n[Files]\nPresentationContexts = Contexts\n",
    ]
    with tempfile.NamedTemporaryFile("w", suffix=".cfg") as file:
        file.write("\n".join(profile))
        file.flush()
        command = [need_program("storescu"), "-v", "-xf", file.name, "Files", "-aec", "VCDR", *options]
        done = subprocess.run(
            [*map(str, command), "127.0.0.1", str(port), *map(str, paths)],
            env={**os.environ, "TCP_NODELAY": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=600,
        )
    assert not check or done.stdout.count("Received Store Response (Success)") == len(paths), done.stdout
    return done


class Vcdr(Process):
    """Any long-running command. It is ready once it listens on all of `ports`."""

    def __init__(self, folder, *arguments, env=None, ports=()):
        super().__init__(folder, [VCDR, *arguments], environment(env))
        self.ports = ports

    def is_ready(self):
        return all(map(is_listening, self.ports))


class Serve(Vcdr):
    def __init__(self, folder, *flags, pacs=None, env=None):
        self.data_dir = Path(folder) / "data"
        self.port, self.web_port = free_port(), free_port()
        self.web_url = f"http://127.0.0.1:{self.web_port}"
        self.settings = env
        flags = ["--data-dir", self.data_dir, "--port", self.port, "--web-port", self.web_port, *flags]
        flags += ["--pacs", pacs] if pacs else []
        super().__init__(folder, "serve", *flags, env=env, ports=(self.port, self.web_port))

    def send(self, *paths):
        return storescu(self.port, *paths)

    def run(self, *arguments, **options):
        """Another command, on the same data folder and settings."""
        return run_vcdr(*arguments, "--data-dir", self.data_dir, env=self.settings, **options)

    def results(self):
        return [json.loads(line) for line in self.run("results", "--json").stdout.splitlines()]
