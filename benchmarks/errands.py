"""An administrator's commands with 10,000 and 1,000,000 results: lists, exports, erasure, backup and restore."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from benchmarks.commands import VCDR, Run, timed
from benchmarks.databases import SMALL, Pair, pairs
from benchmarks.figures import Figure
from tests.support.needs import need_program
from vcdr_dicom.service.context import Context
from vcdr_dicom.store.database import SQLITE_FILE

_LISTS = (
    "visits",
    "results",
    "audit --patient P777",
    "trace 2.25.777",
    "patients find P777",
    "jobs",
)
_EXPORTS = (
    f"results --csv --limit {SMALL}",
    f"results --xlsx out.xlsx --limit {SMALL}",
    f"visits --csv --limit {SMALL}",
    f"audit --csv --limit {SMALL}",
    "export --since 2022-03-01 --until 2022-03-18",  # A hundredth of all.
)
_ERASURES = ("purge P778 --yes --no-compact", "purge P779 --yes")


def measure(scratch: Path, quick: bool) -> list[Figure]:
    return [figure for pair in pairs(scratch, quick) for figure in _errands(pair, scratch)]


def _errands(pair: Pair, scratch: Path) -> Iterator[Figure]:
    for count, context in ((SMALL, pair.small), (pair.count, pair.large)):
        copy = scratch / f"backup-{pair.database}-{count}"
        for name, run in chain(_commands(context, scratch), _back_up(context, copy)):
            label = f"{pair.database}, {count:,} results: {name}"
            yield Figure(f"{label} ({run.cpu_seconds:.1f} s of its own CPU)", run.seconds, "s")


def _commands(context: Context, scratch: Path) -> Iterator[tuple[str, Run]]:
    url = context.settings.database_url
    env = {"VCDR_DATA_DIR": context.settings.data_dir} | ({"VCDR_DATABASE_URL": url.get_secret_value()} if url else {})
    for command in (*_LISTS, *_EXPORTS, *_ERASURES):
        words = [scratch / word if word.endswith(".xlsx") else word for word in command.split()]
        yield f"vcdr {command}", timed(VCDR, *words, env=env)


def _back_up(context: Context, copy: Path) -> Iterator[tuple[str, Run]]:
    """By the manual's commands. To restore SQLite's file is to copy it."""
    if context.db.is_sqlite:
        yield "backup", timed(need_program("sqlite3"), context.settings.data_dir / SQLITE_FILE, f".backup {copy}")
        return
    url = context.db.engine.url
    server = {"PGHOST": url.host, "PGPORT": url.port, "PGUSER": url.username}
    yield "backup", timed(need_program("pg_dump"), "--format=custom", "--file", copy, url.database, env=server)
    timed(need_program("createdb"), copy.name, env=server)
    yield "restore", timed(need_program("pg_restore"), "--exit-on-error", "--dbname", copy.name, copy, env=server)
