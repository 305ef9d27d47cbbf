"""The long fault run: 1,000 photographs over 20 associations at once, in both modes."""

from pathlib import Path

from benchmarks.figures import Figure
from tests.support.deployments import MODES
from tests.support.fault_run import fault_run


def measure(scratch: Path, quick: bool) -> list[Figure]:
    figures = []
    for mode in MODES:
        size = {"photographs": 40, "associations": 5} if quick else {"photographs": 1000, "associations": 20}
        # Embedded mode has fewer things to break, so it breaks each more often.
        rounds = 1 if quick else {"embedded": 5, "site": 2}[mode]
        outcome = fault_run(scratch / f"faults-{mode}", mode, rounds=rounds, **size)
        name = f"Fault run, {mode}, {size['photographs']} photographs"
        figures += [
            Figure(f"{name}: faults", outcome.faults, ""),
            Figure(f"{name}: tries that the senders had to repeat", outcome.refusals, ""),
            Figure(f"{name}: without exactly one result", len(outcome.without_one_result), "", at_most=0),
            Figure(f"{name}: without exactly one set of objects", len(outcome.without_one_set), "", at_most=0),
            Figure(f"{name}: jobs left for an operator", outcome.failed_jobs, "", at_most=0),
        ]
    return figures
