"""Running a command from start to exit."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from tests.support.service import environment

VCDR = Path(sys.executable).with_name("vcdr")


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    output: str


def timed(*command: object, env: dict[str, object] | None = None) -> Run:
    before, started = os.times(), time.perf_counter()
    done = subprocess.run(list(map(str, command)), env=environment(env), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return Run(time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4]), done.stdout)
