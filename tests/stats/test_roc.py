import numpy as np
import pytest
from scipy import stats
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score, roc_curve

from vcdr_dicom.stats.roc import Roc, paired_auc_p


@pytest.fixture(params=range(3))
def scores(request):
    """Labels and two correlated scores, rounded so that there are ties."""
    rng = np.random.default_rng(request.param)
    ill = rng.random(300) < 0.25
    first = rng.normal(0.4 + 0.2 * ill, 0.1)
    return ill, first.clip(0, 1).round(2), (first + rng.normal(0, 0.06, 300)).clip(0, 1).round(2)


def delong_covariance(ill, *scores):
    """Straight from DeLong et al. 1988, over every pair of an ill and a healthy case."""
    wins = np.array([(np.sign(score[ill, None] - score[~ill]) + 1) / 2 for score in scores])
    return np.cov(wins.mean(2)) / ill.sum() + np.cov(wins.mean(1)) / (~ill).sum()


def test_the_area_matches_scikit_learn_and_its_interval_delongs_definition(scores):
    ill, score, _ = scores
    area = Roc(score, ill).auc()
    assert area.value == pytest.approx(roc_auc_score(ill, score))
    expected = stats.norm.interval(0.95, area.value, np.sqrt(delong_covariance(ill, score)))
    assert (area.low, area.high) == pytest.approx(expected)


def test_the_paired_test_matches_delongs_definition(scores):
    ill, first, second = scores
    contrast = np.array([1, -1])
    gap = roc_auc_score(ill, first) - roc_auc_score(ill, second)
    z = gap / np.sqrt(contrast @ delong_covariance(ill, first, second) @ contrast)
    assert paired_auc_p(Roc(first, ill), Roc(second, ill)) == pytest.approx(2 * stats.norm.sf(abs(z)))


def test_interval_and_paired_test_match_what_mlstatkit_gave_for_the_same_scores():
    rng = np.random.default_rng(0)
    ill = rng.random(300) < 0.25
    first = rng.normal(0.4 + 0.2 * ill, 0.1).round(2)
    ours, other = Roc(first, ill), Roc((first + rng.normal(0, 0.06, 300)).round(2), ill)
    assert (ours.auc().low, ours.auc().high) == pytest.approx((0.9166310896, 0.9714807985))
    assert paired_auc_p(ours, other) == pytest.approx(0.001072797037)


@pytest.mark.parametrize("wanted", [0.9, 0.95, 0.975, 1.0])
def test_sensitivity_at_a_specificity_matches_scikit_learn(scores, wanted):
    ill, score, _ = scores
    false_alarms, hits, _ = roc_curve(ill, score, drop_intermediate=False)
    point = Roc(score, ill).at_specificity(wanted)
    assert point.sensitivity.value == pytest.approx(hits[false_alarms <= 1 - wanted + 1e-9].max())
    assert point.specificity.value == (score[~ill] < point.threshold).mean() >= wanted


def test_the_balanced_threshold_matches_scikit_learn(scores):
    ill, score, _ = scores
    false_alarms, hits, thresholds = roc_curve(ill, score, drop_intermediate=False)
    assert Roc(score, ill).balanced().threshold == thresholds[np.abs(hits - 1 + false_alarms).argmin()]


def test_calibration_matches_scikit_learn(scores):
    ill, score, _ = scores
    score = score + np.linspace(0, 1e-4, len(score))
    shares, means = calibration_curve(ill, score, n_bins=10, strategy="quantile")
    bins = Roc(score, ill).calibration()
    assert [own.share_ill.value for own in bins] == pytest.approx(shares)
    assert [own.mean_score for own in bins] == pytest.approx(means)


def test_a_score_equal_to_the_threshold_refers():
    point = Roc([0.5, 0.5, 0.4], [True, False, False]).at(0.5)
    assert (point.sensitivity.value, point.specificity.value) == (1, 0.5)


def test_perfect_separation_claims_no_interval():
    area = Roc([0.1, 0.2, 0.8, 0.9], [0, 0, 1, 1]).auc()
    assert (area.value, area.low, area.high) == (1, None, None)


def test_one_class_gives_its_rate_and_not_the_other():
    roc = Roc([0.4, 0.9], [True, True])
    assert not roc.has_both_classes
    assert (roc.at(0.5).sensitivity.value, roc.at(0.5).specificity) == (0.5, None)
