"""What a test needs from the machine. On a user's machine a missing thing skips the test; in CI it fails it."""

import importlib.util
import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"


def missing(what):
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(f"{what} is missing, and CI must have it")
    pytest.skip(f"{what} is missing", allow_module_level=True)


def need_program(name):
    # Debian keeps Orthanc and PostgreSQL's server off a user's PATH.
    folders = [*os.get_exec_path(), "/usr/sbin", *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1])]
    # pynetdicom installs scripts with DCMTK's names, and the tests want an independent peer.
    folders = [folder for folder in folders if not Path(folder, "qrscp").exists()]
    return shutil.which(name, path=os.pathsep.join(folders)) or missing(f"the program {name}")


def need_shared(*parts):
    path = SHARED.joinpath(*parts)
    return path if path.exists() else missing(f"../shared/{'/'.join(parts)}")


def need_module(name):
    if importlib.util.find_spec(name) is None:
        missing(f"the package {name}")
