"""Independent checks of the objects that the product writes, by dicom3tools and DCMTK."""

import subprocess

from tests.support.needs import need_program


def _run(program, *arguments):
    command = [need_program(program), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)


def _errors(run):
    errors = [line for line in (run.stdout + run.stderr).splitlines() if "Error" in line or "Abort" in line]
    return errors or ([f"exit status {run.returncode}"] if run.returncode else [])


def dciodvfy_errors(path):
    return _errors(_run("dciodvfy", path))


def dcentvfy_errors(*paths):
    """Where the files disagree about their patient, study or series."""
    return _errors(_run("dcentvfy", *paths))


def dsrdump(path):
    run = _run("dsrdump", "+Pc", "+Pl", "+Pu", path)
    assert run.returncode == 0, run.stderr
    assert "E: " not in run.stderr, run.stderr
    return run.stdout
