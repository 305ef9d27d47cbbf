"""One measured figure, as every benchmark reports it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def verdict(self) -> str:
        if self.at_least is not None:
            return f"{'met' if self.value >= self.at_least else 'MISSED'} (at least {self.at_least:g})"
        if self.at_most is not None:
            return f"{'met' if self.value <= self.at_most else 'MISSED'} (at most {self.at_most:g})"
        return ""
