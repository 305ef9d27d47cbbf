"""Lists of labelled photographs, for training and evaluation."""

import csv
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Entry:
    image: Path
    set: str
    split: str
    view: str
    patient: str
    eye: str | None
    glaucoma: bool | None
    vcdr: float | None
    disc_x: float | None
    disc_y: float | None
    mask: Path | None
    has_cup: bool
    rnfl_mean_um: float | None
    columns: dict[str, str]


def read_manifest(path: Path) -> list[Entry]:
    def number(text: str) -> float | None:
        return float(text) if text else None

    with path.open() as file:
        return [
            Entry(
                image=path.parent / row["image"], set=row["set"], split=row["split"], view=row["view"],
                patient=row["patient"], eye=row["eye"] or None,
                glaucoma=row["glaucoma"] == "1" if row["glaucoma"] else None,
                vcdr=number(row["vcdr"]), disc_x=number(row["disc_x"]), disc_y=number(row["disc_y"]),
                mask=path.parent / row["mask"] if row["mask"] else None, has_cup=row["outlined"] == "disc+cup",
                rnfl_mean_um=number(row["rnfl_mean_um"]), columns=row,
            )
            for row in csv.DictReader(file)
        ]
