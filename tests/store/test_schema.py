from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import insert, select, text
from sqlalchemy.exc import DBAPIError

from vcdr_dicom.errors import VcdrError
from vcdr_dicom.service.opening import open_context
from vcdr_dicom.settings import Settings
from vcdr_dicom.store import audit
from vcdr_dicom.store.database import REVISION, Database, alembic_config
from vcdr_dicom.store.schema import metadata
from vcdr_dicom.store.schema.core import audit as events
from vcdr_dicom.store.schema.core import patients


@pytest.fixture
def db(tmp_path, database_url):
    with open_context(Settings(data_dir=tmp_path, database_url=database_url), migrate=True) as context:
        yield context.db


@pytest.mark.filterwarnings("ignore:.*expression-based index")  # SQLite cannot describe one; the tests of cost need it.
def test_the_migrations_build_exactly_the_tables(db):
    with db.read() as conn:
        assert compare_metadata(MigrationContext.configure(conn), metadata) == []
        assert ScriptDirectory.from_config(alembic_config(conn)).get_current_head() == REVISION


def test_the_database_itself_refuses_to_change_the_audit_log(db):
    with db.write() as conn:
        audit.record(conn, "received", "CAMERA")
    replace = "INSERT OR REPLACE INTO audit (id, at, action, actor, detail) VALUES (1, '2020-01-01', 'x', 'x', '{}')"
    for statement in (
        "UPDATE audit SET actor = 'x'",
        "DELETE FROM audit",
        replace if db.is_sqlite else "TRUNCATE audit",
    ):
        with pytest.raises(DBAPIError, match="append-only"), db.write() as conn:
            conn.execute(text(statement))
    with db.read() as conn:
        assert conn.scalars(select(events.c.actor)).all() == ["CAMERA"]


def test_an_erased_patients_key_is_never_used_again(db):
    add = insert(patients).values(issuer="", patient_id="TEST-1").returning(patients.c.id)
    with db.write() as conn:
        first = conn.scalar(add)
        conn.execute(patients.delete())
        assert conn.scalar(add) > first


def test_a_newer_schema_is_refused(db):
    with db.write() as conn:
        conn.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(VcdrError, match="newer"):
        db.migrate()


def test_a_sites_database_is_not_migrated_unasked(tmp_path, postgres):
    with pytest.raises(VcdrError, match="run `vcdr migrate`"):
        open_context(Settings(data_dir=tmp_path, database_url=postgres.new_database()))


def test_two_may_migrate_at_once(tmp_path, empty_database_url):
    def migrate(_):
        db = Database(Settings(data_dir=tmp_path, database_url=empty_database_url))
        try:
            db.migrate()
            return db.revision()
        finally:
            db.close()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(migrate, range(2))) == [REVISION, REVISION]
