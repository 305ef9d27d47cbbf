"""An administrator's commands with 10,000 and 1,000,000 results: lists, exports, erasure, backup and restore."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import VCDR, Run, timed
from benchmarks.databases import SMALL, Pair, pairs
from benchmarks.figures import Figure
from tests.support.needs import need_program
from vcdr_dicom.service.context import Context
from vcdr_dicom.store.database import SQLITE_FILE

_LISTS = (
    "visits",
    "visits --patient P777",
    "results",
    "audit --patient P777",
    "trace 2.25.777",
    "patients find P777",
    "patients holds",
    "jobs",
)
_EXPORTS = (
    f"results --json --limit {SMALL}",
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
        url = context.settings.database_url
        env = {"VCDR_DATA_DIR": context.settings.data_dir} | (
            {"VCDR_DATABASE_URL": url.get_secret_value()} if url else {}
        )
        runs = {
            f"vcdr {command}": timed(VCDR, *command.replace("out.xlsx", str(scratch / "out.xlsx")).split(), env=env)
            for command in (*_LISTS, *_EXPORTS, *_ERASURES)
        }
        for name, run in (runs | _back_up(context, scratch / f"backup-{pair.database}-{count}")).items():
            label = f"{pair.database}, {count:,} results: {name}"
            yield Figure(f"{label} ({run.cpu_seconds:.1f} s of its own CPU)", run.seconds, "s")


def _back_up(context: Context, copy: Path) -> dict[str, Run]:
    """By the manual's commands. To restore SQLite's file is to copy it."""
    if context.db.is_sqlite:
        return {"backup": timed(need_program("sqlite3"), context.settings.data_dir / SQLITE_FILE, f".backup {copy}")}
    url = context.db.engine.url
    server = {"PGHOST": url.host, "PGPORT": url.port, "PGUSER": url.username}
    backup = timed(need_program("pg_dump"), "--format=custom", "--file", copy, url.database, env=server)
    timed(need_program("createdb"), copy.name, env=server)
    restore = timed(need_program("pg_restore"), "--exit-on-error", "--dbname", copy.name, copy, env=server)
    return {"backup": backup, "restore": restore}
