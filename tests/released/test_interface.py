"""A program that follows the manual of version 0.2.0 keeps working: names may be added, but none may go.

test_upgrade.py holds the JSON keys of the commands that list records, together with their values.
"""

import json
import shutil
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.released import observe
from tests.released.restore import restore
from tests.support.service import run_vcdr
from vcdr_dicom.cli.main import app

RELEASED = json.loads(Path(__file__).with_name("interface.json").read_text())
SETTINGS = Path(__file__).with_name("settings.toml")


def removed(section, found):
    lost = {name: set(parts) - set(found.get(name, ())) for name, parts in RELEASED[section].items()}
    return {name: parts for name, parts in lost.items() if parts or name not in found}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = restore(tmp_path_factory.mktemp("released"))
    site.run("migrate")
    return site


def test_commands_keep_their_flags_and_choices():
    found = observe.flags(RELEASED["flags"], lambda words: CliRunner().invoke(app, words).stdout)
    assert removed("flags", found) == {}


def test_outputs_keep_their_json_keys_and_csv_headings(site):
    assert removed("keys", observe.keys(site, RELEASED["keys"])) == {}


def test_the_sql_view_keeps_its_columns(released):
    released.run("migrate")
    assert removed("view", {"current_results": observe.view(released)[0]}) == {}


def test_the_service_keeps_its_routes_parameters_metrics_and_labels(site, orthanc):
    with site.serve(orthanc.address) as service:
        assert removed("routes", observe.routes(service)) == {}
        assert removed("metrics", observe.metrics(site, service)) == {}


@pytest.mark.parametrize("source", ["file", "variables"])
def test_every_setting_is_still_taken(site, source):
    folder = site.data_dir.parent
    (folder / "broker-url").write_text("redis://127.0.0.1/0")
    (folder / "file.pem").write_text("-")
    variables = {"RELEASED_DATABASE": site.database_url, "RELEASED_SECRET": "-"}
    if source == "file":
        variables["VCDR_CONFIG"] = shutil.copy(SETTINGS, folder)
    else:
        settings = tomllib.loads(SETTINGS.read_text())
        settings |= {f"analysis__{name}": value for name, value in settings.pop("analysis").items()}
        for name, value in settings.items():
            variables[f"VCDR_{name.upper()}"] = value if isinstance(value, str) else json.dumps(value)
    done = run_vcdr("user", "list", env=variables, cwd=folder)
    # An unknown name in the file is an error, and an unknown variable a warning.
    assert done.stderr == ""
    assert "grader" in done.stdout
