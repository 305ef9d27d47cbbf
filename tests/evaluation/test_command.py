import csv
import json
import re

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from tests.support.datasets import disc_centre, jpeg, photograph, retina, save
from vcdr_dicom.cli.main import app
from vcdr_dicom.errors import VcdrError

MARKUP = "=1+<script>"


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    x, y = disc_centre()
    mask = np.zeros((705, 705), np.uint8)
    for radius, level in (50, 128), (22, 255):
        cv2.circle(mask, (round(x), round(y)), radius, level, cv2.FILLED)
    cv2.imwrite(str(folder / "mask.png"), mask)
    pictures = {"left": retina(), "right": retina()[:, ::-1], "blink": retina() // 40, "grey": retina()[..., [1, 1, 1]]}
    for name, pixels in pictures.items():
        (folder / f"{name}.jpg").write_bytes(jpeg(pixels))
    (folder / "broken.jpg").write_bytes(jpeg(retina())[:3000])
    save(photograph(), folder / "left.dcm")
    (folder / "manifest.csv").write_text(
        "image,set,split,view,eye,glaucoma,vcdr,mask,disc_x,disc_y,ppa\n"
        f"left.jpg,{MARKUP},val,,L,0,,mask.png,,,{MARKUP}\n"
        f"right.jpg,{MARKUP},val,,L,1,0.9,,{x},{y},no\n"
        f"left.dcm,{MARKUP},val,,L,0,0.4,,{x},{y},no\n"
        "blink.jpg,poor,val,,,1,,,,,\n"
        "grey.jpg,Poor,val,angiogram,,,,,,,\n"
        "broken.jpg,broken,test,,,,,,,,\n"
        "absent.jpg,absent,train,,,,,,,,\n"
    )
    return folder / "manifest.csv"


@pytest.fixture(scope="module")
def out(manifest):
    done = run(
        "evaluate", manifest, "--split", "VAL", "--by", "ppa", "--specificity", 90, "--out", manifest.parent / "out"
    )
    assert done.exit_code == 0
    assert "Columns not read as labels: ppa" in done.stderr
    assert "For a specificity of 90%" in done.stdout
    return manifest.parent / "out"


def test_the_figures_tell_the_planted_faults(out):
    study = json.loads((out / "figures.json").read_text())
    assert list(study["sets"]) == [MARKUP, "poor", "all sets"]
    overall = study["sets"]["all sets"]
    coverage = overall["coverage"]
    assert (coverage["declined"], coverage["on_disc"], coverage["elsewhere"]) == ({"underexposed": 1}, 2, 1)
    assert (coverage["other_pictures"], coverage["other_pictures_measured"]) == (1, 0)
    # The mirrored photograph is labelled as a left eye, which the analysis must not have been told.
    assert coverage["eye_inferred_rightly"]["value"] == 0.5
    assert overall["overlap"]["disc_dice"]["value"] > 0.85
    assert list(study["subgroups"]["ppa"]["groups"]) == ["(blank)", MARKUP, "no"]


def test_each_photograph_has_the_numbers_that_analyze_gives(out, manifest):
    with (out / "photographs.csv").open(newline="") as file:
        first, *_, blink, _ = csv.DictReader(file)
    analysed = json.loads(run("analyze", "--json", manifest.parent / "left.jpg").stdout)
    assert (float(first["vcdr"]), float(first["risk"])) == (analysed["vcdr"], analysed["risk"])
    assert float(first["labelled_vcdr"]) == pytest.approx(45 / 101)
    assert (blink["status"], blink["vcdr"], first["set"]) == ("ungradable", "", f"'{MARKUP}")


def test_the_report_is_one_file_with_its_plots_and_worst_cases(out):
    page = (out / "report.html").read_text()
    assert set(re.findall(r'(?:src|href)="([^;"]*)', page)) == {"data:image/svg+xml", "data:image/jpeg"}
    assert "<script" not in page
    for title in ("Bland-Altman", "ROC by", "Calibration", "Subgroups by ppa", "wrong place", "Largest vCDR errors"):
        assert title in page


def test_an_unreadable_file_is_counted_and_sets_the_exit_status(manifest, tmp_path):
    assert run("evaluate", manifest, "--set", "broken", "--out", tmp_path).exit_code == 1
    assert "| 0 of 1 (0.0%) | error 1 " in (tmp_path / "tables.md").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "files are missing, the first being .*absent.jpg"),
        (["--split", "dev"], "choices are: test, train, val"),
        (["--split", "val", "--set", "broken"], "--set broken matches no row"),
        (["--split", "val", "--by", "age"], "--by age"),
        (["--specificity", "9.5"], "--specificity 9.5"),
        (["--split", "val", "--model-dir", "nowhere"], "nowhere"),
    ],
)
def test_a_mistake_is_named_before_any_analysis(manifest, tmp_path, options, message):
    with pytest.raises(VcdrError, match=message):
        run("evaluate", manifest, "--out", tmp_path / "out", *options)
    assert not (tmp_path / "out").exists()
