"""Narrowing the correlation study and the export by date and camera."""

import csv
import io
import json

import pytest
from typer.testing import CliRunner

from tests.support import oct
from tests.support.core import ingest, open_core, rows
from tests.support.datasets import blink, photograph
from tests.support.web import Browser, add_user, words
from vcdr_dicom.cli.main import app
from vcdr_dicom.clinical.oct.exam import MEAN
from vcdr_dicom.store.schema.core import audit
from vcdr_dicom.web.app import create_app

WIDE = "Test <b>Wide"


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    """The first patient has both cameras' photographs, of which the plain one's is nearer to the exam."""
    with open_core(tmp_path_factory.mktemp("selection")) as context:
        ingest(
            context,
            photograph(StudyDate="20240105"),
            photograph(StudyDate="20240201", ManufacturerModelName="<b>Wide"),
            photograph(StudyDate="20240301", PatientID="TEST-2"),
            blink(StudyDate="20240301", PatientID="TEST-3"),
            *(oct.structured_report(oct.groups({"L": {MEAN: 90}}), PatientID=each) for each in ("TEST-1", "TEST-2")),
        )
        yield context


def vcdr(context, *arguments):
    return CliRunner().invoke(app, [*arguments, "--data-dir", str(context.settings.data_dir)])


@pytest.mark.parametrize(
    ("options", "eyes", "photographs", "said"),
    [
        ("", 2, 4, None),
        ("--device WIDE", 1, 1, f"from the camera {WIDE}."),
        (
            "--device test --until 2024-02-29",
            1,
            2,
            f"taken on or before 2024-02-29, from the camera {WIDE} or Test Camera.",
        ),
        ("--date 2024-03-01", 1, 2, "taken on 2024-03-01."),
        ("--since 2024-02-01", 2, 3, "taken on or after 2024-02-01."),
        (
            "--device x",
            0,
            0,
            f"from the camera x. No camera has that in its name. The cameras are: {WIDE}, Test Camera.",
        ),
    ],
)
def test_both_commands_select_the_same_photographs_and_say_so(context, options, eyes, photographs, said):
    said = said and f"Only photographs {said}"
    study = vcdr(context, "correlate", "--json", *options.split())
    first = json.loads(study.stdout.splitlines()[0])
    assert (first["eyes"], first["exams_unpaired"], first["selection"]) == (eyes, 2 - eyes, said)
    assert study.stderr.startswith(said or "Eyes: 2")
    export = vcdr(context, "export", "--json", *options.split())
    assert (len(export.stdout.splitlines()), export.stderr.strip() or None) == (photographs, said)


def test_the_export_ends_with_a_column_for_each_sector(context):
    table = list(csv.DictReader(io.StringIO(vcdr(context, "export").stdout)))
    assert list(table[0])[-18:-16] == ["notice", "sector_cdr_1"]
    ungradable, measured, *_ = map(json.loads, vcdr(context, "export", "--json").stdout.splitlines())
    sectors = measured["sector_cdr"]
    assert [float(table[1][f"sector_cdr_{position}"]) for position in range(1, 13)] == sectors
    assert measured["superior_cdr"] == pytest.approx((sectors[10] + sectors[11] + sectors[0]) / 3, abs=5e-4)
    assert measured["nasal_cdr"] == pytest.approx(sum(sectors[1:4]) / 3, abs=5e-4)
    assert (ungradable["sector_cdr_1"], ungradable["temporal_cdr"]) == (None, None)


def test_the_page_filters_alike_and_explains_a_wrong_filter(context):
    add_user(context, "viewer")
    browser = Browser(create_app(context))
    browser.log_in("viewer")
    page = browser.get("/correlation", params={"device": WIDE, "since": "2024-01-01", "until": ""})
    assert "Only photographs taken on or after 2024-01-01, from the camera Test" in page.text
    assert ("Eyes: 1," in words(page.text), "<b>Wide" in page.text) == (True, False)
    assert rows(context, audit)[-1].detail["filters"] == {"since": "2024-01-01", "device": "given"}
    for query, problem in {"since=2024-02-01&until=2024-01-01": "From is after To", "patient=1": "only"}.items():
        page = browser.get(f"/correlation?{query}", headers={"Accept": "text/html"})
        assert (page.status_code, "Change the filters" in page.text, problem in page.text) == (422, True, True)
    assert "write the date as YYYY-MM-DD" in str(vcdr(context, "correlate", "--since", "1/2/24").exception)
