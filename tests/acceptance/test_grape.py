import json

import pytest
from scipy import stats

from tests.support import grape
from tests.support.needs import need_shared
from tests.support.service import Serve


def test_the_grape_eyes_give_scipys_coefficients(tmp_path):
    entries = grape.examined_eyes(need_shared("data") / "manifest.csv")
    assert len(entries) == 180
    entries = entries[:45]  # The arithmetic is the same for any number.
    with Serve(tmp_path, "--workers", 1, env=grape.SETTINGS) as service:
        grape.send(service, entries, tmp_path / "sent")
    measured = {(row["patient_id"], row["eye"]): row for row in service.results() if row["vcdr"] is not None}
    pairs = [(measured[key], entry) for entry in entries if (key := (entry.patient, entry.eye)) in measured]
    assert len(pairs) > 37
    printed = map(json.loads, service.run("correlate", "--json").stdout.splitlines())
    study = {(each["x"], each["y"]): each for each in printed}
    ours = {
        ("vcdr", "rnfl_mean_um"): lambda row: row["vcdr"],
        ("risk", "rnfl_mean_um"): lambda row: row["risk"],
        ("inferior_cdr", "rnfl_inferior_um"): lambda row: sum(row["sector_cdr"][4:7]) / 3,
    }
    for (x, y), value in ours.items():
        expected = stats.pearsonr([value(row) for row, _ in pairs], [float(entry.columns[y]) for _, entry in pairs])
        assert (study[x, y]["n"], study[x, y]["eyes_signal_not_stated"]) == (len(pairs), len(pairs))
        assert (study[x, y]["r"], study[x, y]["p"]) == pytest.approx(tuple(expected), rel=1e-6, abs=0)
    assert study["sector_cdr_6", "rnfl_clock_6_um"]["note"] == "too few pairs"
