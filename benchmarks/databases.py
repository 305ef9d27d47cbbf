"""A small and a large database of made-up results, on SQLite and on PostgreSQL."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tests.support.population import populate
from tests.support.servers import Postgres
from tests.support.web import add_user
from vcdr_dicom.service.context import Context
from vcdr_dicom.service.opening import open_context
from vcdr_dicom.settings import Settings

SMALL, LARGE, QUICK_LARGE = 10_000, 1_000_000, 30_000


class Pair(NamedTuple):
    database: str
    small: Context
    large: Context
    count: int
    """Of the large one's results."""


def pairs(scratch: Path, quick: bool) -> Iterator[Pair]:
    count = QUICK_LARGE if quick else LARGE
    with Postgres() as postgres:
        for database, new_url in {"SQLite": lambda: None, "PostgreSQL": postgres.new_database}.items():
            with (
                _filled(scratch / f"{database}-small", new_url(), SMALL) as small,
                _filled(scratch / f"{database}-large", new_url(), count) as large,
            ):
                yield Pair(database, small, large, count)


def _filled(folder: Path, url: str | None, count: int) -> Context:
    context = open_context(Settings(data_dir=folder, database_url=url), migrate=True)
    populate(context, count)
    add_user(context, "admin")
    return context
