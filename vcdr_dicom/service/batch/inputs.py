"""The files that a batch is given, or finds in folders."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

_LONGEST_STEM = 60


@dataclass(frozen=True)
class Input:
    path: Path
    is_named: bool
    """Given by the user, not found in a folder."""
    stem: str
    """Starts the names of its output files. No two inputs share one."""


def find_inputs(paths: Iterable[Path]) -> list[Input]:
    """Folders are searched at every depth, in the order of their names."""
    inputs: list[Input] = []
    taken: set[str] = set()
    for named in paths:
        for path in files_under(named):
            stem = path.stem[:_LONGEST_STEM]
            while stem.casefold() in taken:
                stem = f"{stem}-{len(inputs) + 1}"
            taken.add(stem.casefold())
            inputs.append(Input(path, path == named, stem))
    return inputs


def files_under(path: Path, visited: set[str] | None = None) -> Iterator[Path]:
    visited = set() if visited is None else visited
    try:
        children = sorted(path.iterdir())
    except OSError:  # A file, or a path whose fault will be reported as its outcome.
        yield path
        return
    if (real := os.path.realpath(path)) not in visited:  # A link may lead back up.
        visited.add(real)
        for child in children:
            yield from files_under(child, visited)
