"""Set the referral threshold on healthy eyes that the networks never saw."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from vcdr_dicom.analysis.analyser import Analyser
from vcdr_dicom.arrays import Floats
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.tabular.manifest import Entry
from vcdr_dicom.training.examples import read_photograph

LEAST_HEALTHY_EYES = 10


def check_healthy_rows(entries: Iterable[Entry], described: str) -> None:
    """Before hours of training, and not after them."""
    if (count := sum(entry.glaucoma is False for entry in entries)) < LEAST_HEALTHY_EYES:
        raise VcdrError(
            f"the manifest has only {count} {described} with glaucoma 0, and the referral threshold needs "
            f"{LEAST_HEALTHY_EYES}: add such rows"
        )


@dataclass(frozen=True)
class Risks:
    """The scores of some photographs, by their diagnosis."""

    healthy: Floats
    glaucoma: Floats

    @classmethod
    def measure(cls, analyser: Analyser, entries: Iterable[Entry], described: str) -> Self:
        risks: dict[bool, list[float]] = {False: [], True: []}
        for entry in entries:
            if entry.glaucoma is not None and (picture := read_photograph(entry)):
                measurement = analyser.analyse(picture).measurement
                risks[entry.glaucoma] += [measurement.risk] if measurement else []
        if len(risks[False]) < LEAST_HEALTHY_EYES:
            raise VcdrError(
                f"the networks are exported, but they measure only {len(risks[False])} {described} with glaucoma 0, "
                f"and the referral threshold needs {LEAST_HEALTHY_EYES}: add such rows, or train for longer"
            )
        return cls(np.array(risks[False]), np.array(risks[True]))

    def describe(self, threshold: float) -> str:
        figures = f"specificity {(self.healthy < threshold).mean():.0%} of {len(self.healthy)}"
        if not self.glaucoma.size:
            return figures
        auc = (np.sign(self.glaucoma[:, None] - self.healthy).mean() + 1) / 2
        return (
            f"AUC {auc:.3f}, sensitivity {(self.glaucoma >= threshold).mean():.0%} of {len(self.glaucoma)}, {figures}"
        )


def choose_threshold(groups: list[Risks], specificity: float) -> float:
    """Where the groups' mean specificity is reached. Each counts alike, so that a large set does not decide alone."""
    risks = np.concatenate([group.healthy for group in groups])
    weights = np.concatenate([np.full(len(group.healthy), 1 / len(group.healthy)) for group in groups])
    return round(float(np.quantile(risks, specificity, weights=weights, method="inverted_cdf")), 2)
