"""Databases that have the schema. They are copies of one, since migrating takes longer than most tests do."""

import tempfile
from functools import cache
from pathlib import Path

from vcdr_dicom.service.opening import open_context
from vcdr_dicom.settings import Settings


def migrate(url):
    with tempfile.TemporaryDirectory() as folder:
        open_context(Settings(data_dir=folder, database_url=url), migrate=True).close()


@cache
def _migrated_sqlite():
    with tempfile.TemporaryDirectory() as folder:
        migrate(f"sqlite:///{(file := Path(folder, 'template'))}")
        return file.read_bytes()


def ensure_sqlite(file):
    if not file.exists():
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.write_bytes(_migrated_sqlite())
    return file
