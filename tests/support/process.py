"""A server as a child process, which a test can stop, kill and start again on the same ports."""

import contextlib
import itertools
import os
import signal
import socket
import subprocess
from pathlib import Path

from tests.support.waiting import wait_until

# Below the range that outgoing connections draw from, so that a stopped server finds its port free again.
# The workers of one parallel run start far apart, so that none takes the port of another's stopped server.
_worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_ports = itertools.count((os.getppid() if "PYTEST_XDIST_WORKER" in os.environ else os.getpid()) * 211 + _worker * 4_700)


def free_port():
    while True:
        port = 12_000 + next(_ports) % 20_000
        with contextlib.suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Process:
    stop_signal = signal.SIGTERM

    def __init__(self, folder, command, env=None, **popen):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.command = [str(word) for word in command]
        self.env = env or os.environ
        self.process = None
        self._popen = popen

    def is_ready(self):
        return True

    def start(self):
        with (self.folder / "output.log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,  # In a session of its own, Linux would ignore how nice the test run is.
                **self._popen,
            )
        try:
            wait_until(lambda: self.process.poll() is not None or self.is_ready(), f"{self.command[0]} to start")
            assert self.process.poll() is None, f"{self.command[0]} ended at start:\n{self.log()}"
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self):
        """Asks it to end, and returns its exit status."""
        if self.process is None:
            return None
        self.process.send_signal(self.stop_signal)
        try:
            return self.process.wait(90)
        finally:
            self.kill()

    def kill(self):
        """SIGKILL, for its children too."""
        if self.process is not None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None

    def restart(self):
        self.stop()
        self.start()

    def log(self):
        return (self.folder / "output.log").read_text(errors="replace")

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
