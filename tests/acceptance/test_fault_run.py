import pytest

from tests.support.deployments import MODES
from tests.support.fault_run import fault_run


@pytest.mark.parametrize("mode", MODES)
def test_nothing_is_lost_or_doubled_whatever_is_killed(tmp_path, mode):
    photographs = {"embedded": 12, "site": 24}[mode]  # Three or four for each fault.
    outcome = fault_run(tmp_path, mode, photographs=photographs, associations=4, workers=1)
    assert (outcome.without_one_result, outcome.without_one_set, outcome.failed_jobs) == ([], [], 0)
