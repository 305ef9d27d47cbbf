"""Thresholds proposed from stored scores and verdicts."""

import json

import pytest
from typer.testing import CliRunner

from tests.support.clinic import ChosenFindings, Clinic, photo
from vcdr_dicom.cli.main import app
from vcdr_dicom.service.admin.reanalysis import Selection, reanalyse
from vcdr_dicom.service.results.reader import Reader
from vcdr_dicom.service.tuning.thresholds import propose_thresholds
from vcdr_dicom.service.tuning.visits import UNDER_CARE
from vcdr_dicom.settings import load_settings
from vcdr_dicom.stats import referrals
from vcdr_dicom.stats.referrals import Referrals, ScoredVisit
from vcdr_dicom.store.queries.filters import VisitFilters

IN_FORCE = 0.65


def camera(*groups):
    """Each group is a count, a score and a verdict."""
    visits = [(score, verdict) for count, score, verdict in groups for _ in range(count)]
    return Referrals(
        [
            ScoredVisit(patient=n, score=score, refers_anyway=False, was_referred=score >= IN_FORCE, verdict=verdict)
            for n, (score, verdict) in enumerate(visits)
        ]
    )


def proposal(own, sensitivity=0.95, specificity=0.85):
    return own.propose(IN_FORCE, sensitivity=sensitivity, specificity=specificity)


def test_it_rises_just_past_the_needless_referrals_and_loses_no_more_than_allowed():
    own = camera((19, 0.9, True), (1, 0.66, True), (30, 0.705, False), (5, 0.95, False), (145, 0.4, None))
    assert (proposal(own), proposal(own, sensitivity=1)) == (0.71, IN_FORCE)
    after = own.at(0.71)
    assert (own.at(IN_FORCE).referral_rate, after.referral_rate, after.missed, after.needless) == (0.275, 0.12, 1, 5)
    assert (own.is_sampled, after.sensitivity, after.specificity) == (False, None, None)


def test_a_sample_of_the_unreferred_stands_for_all_of_them():
    judged = (20, 0.9, True), (20, 0.7, False), (1, 0.605, True), (2, 0.62, False), (27, 0.3, False)
    own = camera(*judged, (270, 0.3, None))
    # Each of the 30 stands for ten visits: ten are missed, where the count alone would show one in 21.
    assert (own.at(IN_FORCE).sensitivity, own.at(IN_FORCE).specificity) == pytest.approx((20 / 30, 290 / 310))
    assert (proposal(own), proposal(own, specificity=0.9)) == (0.6, IN_FORCE)


def test_it_stays_for_too_few_patients_and_is_never_lowered_on_a_few_chosen_cases():
    assert proposal(camera((19, 0.9, True), (100, 0.7, False))) == IN_FORCE
    assert proposal(camera((20, 0.9, True), (20, 0.3, False), (5, 0.6, True), (500, 0.3, None))) == IN_FORCE


def proposed_for(clinic):
    reader = Reader(clinic.context, "it", "cli")
    found = propose_thresholds(clinic.context, reader, VisitFilters(), sensitivity=0.95, specificity=0.85)
    (own,) = found.cameras
    return own, next(each for each in own.outcomes if each.risk_threshold == own.in_force), found.left_out


def test_the_product_is_judged_on_its_own_numbers_and_not_on_patients_under_care(tmp_path):
    with Clinic(tmp_path) as clinic:
        clinic.review(*clinic.send(photo("R", 0.5, patient="MISSED")), "corrected", vcdr=0.8)
        clinic.review(*clinic.send(photo("R", 0.8, patient="NEEDLESS")), "corrected", vcdr=0.5, refer=False)
        clinic.send(photo("R", 0.8, patient="MISSED", day="20250105"))
        clinic.sign("do_not_refer", comment="Under care")
        _, outcome, left_out = proposed_for(clinic)
        assert (outcome.missed, outcome.needless, dict(left_out)) == (1, 1, {UNDER_CARE: 1})


def test_referrals_that_a_raised_threshold_has_lifted_are_no_sample_of_the_rest(tmp_path, monkeypatch):
    monkeypatch.setattr(referrals, "LEAST_SAMPLE", 1)
    with Clinic(tmp_path) as clinic:
        clinic.send(photo("R", patient="UNSEEN"))
        for verdict in ("agree", "do_not_refer"):
            clinic.send(photo("R", risk=0.7, patient=verdict))
            clinic.sign(verdict, seen=clinic.visits(verdict)[0])
        clinic.restart(analysis={"cameras": [{"name": "Test Camera", "risk_threshold": 0.75}]})
        reanalyse(clinic.context, Selection(), "it")
        clinic.work()
        own, outcome, _ = proposed_for(clinic)
        assert (own.in_force, own.only_referrals_reviewed, outcome.missed, outcome.needless) == (0.75, True, 1, 0)


def test_the_command_prints_settings_that_can_be_pasted(tmp_path, monkeypatch):
    monkeypatch.setattr(referrals, "LEAST_PATIENTS", 1)
    monkeypatch.setattr("vcdr_dicom.analysis.analyser.Analyser", lambda options, **_: ChosenFindings(options, "test-1"))
    drifting = {"Manufacturer": "Müller", "ManufacturerModelName": 'Cam "2"'}
    config = tmp_path / "vcdr.toml"
    tables = ('MÜLLER CAM "2"', "vcdr_threshold = 0.8"), ("Misspelt", "risk_threshold = 0.5")
    config.write_text("".join(f"[[analysis.cameras]]\nname = '{name}'\n{line}\n" for name, line in tables))
    with Clinic(tmp_path, models="older") as clinic:
        clinic.send(photo("R", patient="OLDER", **drifting))
        clinic.restart(models="test-1")
        visits = (0.4, 0.9, "agree"), (0.4, 0.695, "do_not_refer"), (0.85, 0.2, None), (0.4, 0.2, None)
        for number, (vcdr, risk, verdict) in enumerate(visits):
            clinic.send(photo("R", vcdr, risk=risk, patient=f"P{number}", **drifting))
            if verdict:
                clinic.sign(verdict, seen=clinic.visits(f"P{number}")[0])
        clinic.send(photo("R", patient="ELSEWHERE"))

    def run(*options):
        arguments = ["thresholds", "--config", str(config), "--data-dir", str(tmp_path / "data"), *options]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    found = {each["camera"]: each for each in map(json.loads, run("--json").splitlines())}
    own, (other,) = found.pop('Müller Cam "2"'), found.values()
    rates = {each["risk_threshold"]: each["referral_rate"] for each in own["outcomes"]}
    assert (own["proposed"], own["only_referrals_reviewed"], rates[0.65], rates[0.7]) == (0.7, True, 0.75, 0.5)
    assert (other["proposed"], other["too_few_cases"]) == (None, True)
    said = run()
    remarks = "Only referrals were reviewed", "Too few cases", "1 visit(s) scored by other models", "name 'Misspelt'"
    assert all(remark in said for remark in remarks)
    config.write_text(said[said.index("# Put these") :])
    pasted = load_settings(config).analysis
    assert [pasted.thresholds_for(name, 0.65) for name in (own["camera"], "Misspelt")] == [(0.7, 0.8), (0.5, 0.7)]
