import json
import os
import pty
import subprocess
import sys

import cv2
import numpy as np
import pydicom
import pytest
from PIL import ExifTags, Image
from pydicom import uid
from typer.testing import CliRunner

from tests.support.datasets import blink, cut_short, disc_centre, oct_volume, photograph, retina, save
from tests.support.service import VCDR, environment, run_vcdr
from tests.support.validators import dciodvfy_errors
from vcdr_dicom.analysis.findings import NOTICE
from vcdr_dicom.cli.main import app
from vcdr_dicom.service.batch.inputs import find_inputs

NUMBERS = ("vcdr", "risk", "refer", "disc_x", "disc_y", "disc_height_px")
NAME = "Test^Patient=試験^患者"


def analyze(*arguments, **env):
    return CliRunner().invoke(app, ["analyze", *map(str, arguments)], env=env, catch_exceptions=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("export")
    save(photograph(PatientName=NAME), root / "a" / "IM0001")
    save(photograph(eye="R"), root / "b" / "IM0001")
    save(blink(), root / "blink.DCM")
    save(cut_short(), root / "cut.dcm")
    save(oct_volume(), root / "oct.dcm")
    save(oct_volume(SOPClassUID=uid.MediaStorageDirectoryStorage), root / "DICOMDIR")
    squeezed = cv2.resize(retina(), (705, 470), interpolation=cv2.INTER_AREA)
    save(photograph(squeezed, PixelAspectRatio=[3, 2]), root / "squeezed.dcm")
    save(photograph(np.hstack([retina(), retina()])), root / "stereo.dcm")
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Make: "Apple"})
    Image.fromarray(np.rot90(retina())).save(root / "phone.JPG", exif=exif, quality=92)
    for name in ("notes.txt", "._phone.JPG", "broken.png"):
        (root / name).write_text("not a picture")
    (root / "empty.dcm").touch()
    os.mkfifo(root / "pipe")
    (root / "a" / "loop").symlink_to(root)
    return root


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("out")


@pytest.fixture(scope="module")
def lines(folder, out):
    run = run_vcdr("analyze", folder, folder / "missing", "--json", "--out", out, "--overlay", out, check=False)
    assert (run.returncode, run.stderr) == (1, "")
    return {os.path.relpath(line["path"], folder): line for line in map(json.loads, run.stdout.splitlines())}


def test_every_file_gets_its_outcome_in_order(lines):
    assert [(name, line["status"]) for name, line in lines.items()] == [
        ("._phone.JPG", "skipped"), ("DICOMDIR", "skipped"), ("a/IM0001", "measured"), ("b/IM0001", "measured"),
        ("blink.DCM", "ungradable"), ("broken.png", "error"), ("cut.dcm", "error"), ("empty.dcm", "error"),
        ("notes.txt", "skipped"), ("oct.dcm", "skipped"), ("phone.JPG", "measured"), ("pipe", "skipped"),
        ("squeezed.dcm", "measured"), ("stereo.dcm", "ungradable"), ("missing", "error"),
    ]  # fmt: skip


def test_lines_have_the_same_keys_and_either_numbers_or_a_reason(lines):
    assert len({frozenset(line) for line in lines.values()}) == 1
    for line in lines.values():
        is_measured = line["status"] == "measured"
        assert [line[name] is not None for name in NUMBERS] == [is_measured] * len(NUMBERS)
        assert bool(line["reason"]) != is_measured
    assert lines["a/IM0001"]["patient_name"] == NAME


def test_a_turned_or_squeezed_photograph_measures_like_the_upright_one(lines):
    upright, phone, squeezed = lines["a/IM0001"], lines["phone.JPG"], lines["squeezed.dcm"]
    assert (phone["disc_x"], phone["disc_y"]) == pytest.approx(disc_centre(), abs=15)
    assert (squeezed["disc_x"], squeezed["disc_y"] * 1.5) == pytest.approx(disc_centre(), abs=15)
    assert [phone["vcdr"], squeezed["vcdr"]] == pytest.approx([upright["vcdr"]] * 2, abs=0.03)
    assert "Accuracy on phone cameras is unvalidated." in phone["warnings"]


def test_out_holds_valid_objects_of_each_dicom_input_though_names_repeat(lines, out):
    objects = [pydicom.dcmread(path) for path in out.glob("*.dcm")]
    assert sorted(dataset.Modality for dataset in objects) == ["DOC"] + ["OT"] * 5 + ["SEG"] * 3 + ["SR"] * 5
    assert [error for path in out.glob("*.dcm") for error in dciodvfy_errors(path)] == []
    (seg,) = (dataset for dataset in objects if dataset.Modality == "SEG" and dataset.PatientName == NAME)
    rows, columns = np.nonzero(seg.pixel_array[0])
    assert (columns.mean(), rows.mean()) == pytest.approx(disc_centre(), abs=15)
    assert np.ptp(rows) + 1 == pytest.approx(lines["a/IM0001"]["disc_height_px"], abs=1.5)


def test_the_output_is_not_analysed_again(lines, out):
    assert len(list(out.glob("*.overlay.jpg"))) == 6
    run = analyze(out, "--json")
    assert run.exit_code == 0
    assert {json.loads(line)["reason"] for line in run.stdout.splitlines()} == {"one of this product's own results"}


def test_people_get_advice_for_each_visit_at_the_thresholds_set(tmp_path):
    visit = {"StudyInstanceUID": "1.2.3", "PatientName": "[red]Test^Patient"}
    for eye in "RL":
        save(photograph(eye=eye, **visit), tmp_path / f"{eye}\x1b[2J.dcm")
    save(blink(PatientID="TEST-2"), tmp_path / "other.dcm")
    text = analyze(tmp_path, VCDR_ANALYSIS='{"vcdr_threshold": 0.05}').stdout
    assert "[red]Test, Patient, ID TEST-1, 2024-01-05: refer (" in text
    assert "ID TEST-2, 2024-01-05: incomplete (" in text
    assert "2 measured, 1 ungradable, 0 skipped, 0 error" in text
    assert NOTICE in text
    assert "\x1b" not in text


def test_photographs_without_a_patient_id_are_not_taken_for_one_patient(tmp_path):
    people = [("1.2.3", "One"), ("1.2.3", "One"), ("1.2.3", "Other"), ("1.2.4", "One")]
    for number, (study, name) in enumerate(people):
        save(blink(PatientID="", StudyInstanceUID=study, PatientName=name), tmp_path / str(number))
    assert analyze(tmp_path).stdout.count("no ID, 2024-01-05: incomplete") == 3


def test_a_file_that_is_named_must_be_a_picture(folder):
    run = analyze(folder / "notes.txt")
    assert run.exit_code == 1
    assert "error (not a DICOM, JPEG, PNG or TIFF file)" in run.stdout


def test_output_names_differ_even_where_letter_case_does_not_count(tmp_path):
    stems = [each.stem for each in find_inputs([tmp_path / name for name in ("x.jpg", "X.png", "x-2.dcm", "x.jpg")])]
    assert len({stem.lower() for stem in stems}) == 4


def test_a_terminal_shows_progress_while_json_goes_down_the_pipe(folder):
    screen, terminal = pty.openpty()
    command = [VCDR, "analyze", folder / "oct.dcm", folder / "DICOMDIR", "--json"]
    run = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=terminal, env=environment({"TERM": "xterm"}), check=True
    )
    shown = os.read(screen, 2**16)
    os.close(screen), os.close(terminal)
    assert b"Analysing" in shown
    assert [json.loads(line)["status"] for line in run.stdout.splitlines()] == ["skipped"] * 2


def test_one_file_loads_none_of_the_heavy_libraries(folder):
    command = [sys.executable, "-X", "importtime", VCDR, "analyze", folder / "a" / "IM0001"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in report.splitlines()}
    assert "onnxruntime" in loaded
    assert not loaded & {"scipy", "sqlalchemy", "matplotlib", "highdicom", "torch", "pynetdicom"}
