"""One measured figure, as every benchmark reports it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None
    times_reference: float | None = None
    """How many times quicker than the published recipe this time ("s") or rate ("a second") should be."""

    def against(self, reference_seconds: float) -> "Figure":
        seconds = self.value if self.unit == "s" else 1 / self.value
        return Figure("  against the reference", reference_seconds / seconds, "x", at_least=self.times_reference)

    @property
    def verdict(self) -> str:
        if self.at_least is not None:
            return f"{'met' if self.value >= self.at_least else 'MISSED'} (at least {self.at_least:g})"
        if self.at_most is not None:
            return f"{'met' if self.value <= self.at_most else 'MISSED'} (at most {self.at_most:g})"
        return ""
