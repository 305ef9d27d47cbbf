"""An installation as version 0.2.0 left it, restored from the archive that make_fixture.py wrote."""

import json
import sqlite3
import tarfile
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.support.service import Serve, run_vcdr

ARCHIVE = Path(__file__).with_name("0.2.0.tar.xz")
DATABASES = ("sqlite", "postgresql")


@dataclass(frozen=True)
class Installation:
    data_dir: Path
    database_url: str

    @property
    def settings(self):
        return {"VCDR_DATABASE_URL": self.database_url} if self.database_url.startswith("postgresql") else {}

    def expected(self):
        """What the released commands, view and pages said of this data."""
        return json.loads((self.data_dir.parent / "expected.json").read_text())

    def run(self, *arguments, **options):
        return run_vcdr(*arguments, "--data-dir", self.data_dir, env=self.settings, cwd=self.data_dir.parent, **options)

    def json(self, *arguments):
        return [json.loads(line) for line in self.run(*arguments, "--json").stdout.splitlines()]

    def serve(self, pacs):
        settings = self.settings | {"VCDR_STUDY_QUIET_SECONDS": 0}
        return Serve(self.data_dir.parent, "--workers", 1, pacs=pacs, env=settings)

    def sql(self, query):
        """The rows, as dictionaries. It never migrates."""
        with closing(self.connect()) as connection:
            cursor = connection.execute(query)
            return [dict(zip((column[0] for column in cursor.description), row, strict=True)) for row in cursor]

    def connect(self):
        if not self.settings:
            return sqlite3.connect(self.data_dir / "vcdr.sqlite")
        import psycopg

        return psycopg.connect(self.database_url.replace("+psycopg", ""), autocommit=True)


@cache
def _unpacked(archive):
    with tarfile.open(archive) as files:
        return {member.name: files.extractfile(member).read() for member in files}


def restore(folder, postgres_url=None, archive=ARCHIVE):
    """Not yet migrated. It is on SQLite, unless the URL of an empty PostgreSQL database is given."""
    database = "postgresql" if postgres_url else "sqlite"
    for name, content in _unpacked(archive).items():
        if name.startswith(f"{database}/"):
            path = folder / name.removeprefix(f"{database}/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    installation = Installation(folder / "data", postgres_url or f"sqlite:///{folder}/data/vcdr.sqlite")
    if postgres_url:
        with closing(installation.connect()) as connection:
            connection.execute((folder / "dump.sql").read_text())
    return installation
