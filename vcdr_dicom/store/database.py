"""Connections and transactions, alike on SQLite and PostgreSQL."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic_core import from_json
from sqlalchemy import URL, Engine, Table, create_engine, event, func, inspect, make_url, select, text
from sqlalchemy import Connection as Connection
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, InterfaceError, OperationalError, SQLAlchemyError, TimeoutError

from vcdr_dicom.errors import VcdrError
from vcdr_dicom.settings import Settings
from vcdr_dicom.store.audit_stream import write_lines

if TYPE_CHECKING:
    from alembic.config import Config

REVISION = "0013"
"""The newest migration. Knowing it spares every command the import of Alembic."""

UNAVAILABLE = (OperationalError, InterfaceError, TimeoutError)
"""What a database raises when it is away, busy or full: no fault of the work in hand."""

FAULTS = (SQLAlchemyError,)
"""All that a database raises."""

AUDIT_LINES = "audit lines"
"""In a transaction's `info`: the lines for the audit stream, which are written once it has committed."""

SQLITE_FILE = "vcdr.sqlite"
WAIT_SECONDS = 10


class Database:
    def __init__(self, settings: Settings) -> None:
        given = settings.database_url
        url = given.get_secret_value() if given else f"sqlite:///{settings.data_dir / SQLITE_FILE}"
        self.is_sqlite = url.startswith("sqlite")
        self.engine = _sqlite(Path(url.removeprefix("sqlite:///"))) if self.is_sqlite else _postgresql(url)
        # SQLite makes a waiting writer sleep and poll. A lock hands over at once, at least within this process.
        self._writer: AbstractContextManager[object] = threading.RLock() if self.is_sqlite else nullcontext()
        self._audit_stream = settings.audit_stream

    @property
    def address(self) -> str:
        """Without any secret."""
        return self.engine.url.set(query={}).render_as_string(hide_password=True)

    def read(self) -> Connection:
        return self.engine.connect()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, on disk when the block ends."""
        lines: list[str] = []
        with self._writer, self.engine.begin() as conn:
            conn.info[AUDIT_LINES] = lines if self._audit_stream else None
            if self.is_sqlite:
                # A transaction that reads first cannot wait for the write lock later: it fails instead.
                conn.exec_driver_sql("BEGIN IMMEDIATE")
            yield conn
        if self._audit_stream and lines:
            write_lines(self._audit_stream, lines)

    def revision(self) -> str | None:
        with self.read() as conn:
            if not inspect(conn).has_table("alembic_version"):
                return None
            return conn.scalar(text("SELECT version_num FROM alembic_version"))  # type: ignore[no-any-return]

    def check_schema(self) -> None:
        found = self.revision()
        if found is None or found < REVISION:
            raise VcdrError(f"the database's schema is {found or 'missing'}, not {REVISION}: run `vcdr migrate`")
        if found != REVISION:
            raise VcdrError(f"the database's schema ({found}) is newer than this version's ({REVISION}): upgrade vcdr")

    def migrate(self, complete: Callable[[Connection], None] = lambda _: None) -> None:
        """Bring the schema up to date, and `complete` the data, in one transaction. Several may try at once."""
        if (self.revision() or "") < REVISION:
            from alembic.command import upgrade

            with self.write() as conn:
                serialise(conn, "migrate")
                upgrade(alembic_config(conn), "head")
                complete(conn)
        self.check_schema()

    def scrub(self, *, compact: bool = True) -> bool:
        """Leave no copy of deleted rows in SQLite's files. False if the database was too busy or full for that.

        `secure_delete` overwrites a row where it lies, but not the copies that earlier page splits left behind.
        """
        if not self.is_sqlite:
            return True
        try:
            with self._writer, self.read() as conn:
                if compact:
                    conn.exec_driver_sql("VACUUM")
                is_busy, *_ = conn.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()
        except OperationalError:
            return False
        return not is_busy

    def close(self) -> None:
        self.engine.dispose()


def cause_of(fault: Exception) -> str:
    """The driver's own words, in one line and without the statement."""
    return " ".join(str(getattr(fault, "orig", fault)).split())


def alembic_config(conn: Connection) -> "Config":
    from alembic.config import Config

    package = Path(__file__).parents[1]
    # The wheel holds the migrations inside the package, a checkout beside it.
    folder = next(path for path in (package / "migrations", package.parent / "migrations") if path.is_dir())
    config = Config(attributes={"connection": conn})
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def upsert(conn: Connection | Engine, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that takes an ON CONFLICT clause."""
    return sqlite.insert(table) if conn.dialect.name == "sqlite" else postgresql.insert(table)


def serialise(conn: Connection, name: str) -> None:
    """Wait for other transactions that gave the same name. On SQLite writers take turns anyway."""
    if conn.dialect.name == "postgresql":
        conn.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(name, 0))))


def _sqlite(path: Path) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": WAIT_SECONDS, "isolation_level": None},
        max_overflow=-1,
        hide_parameters=True,
        json_deserializer=from_json,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        _use_write_ahead_log(connection)
        for pragma in ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """When two switch a new database at once, SQLite fails one of them at once instead of letting it wait."""
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _postgresql(address: str) -> Engine:
    try:
        url = make_url(address).set(drivername="postgresql+psycopg")
        limits = {"connect_timeout": 5, "tcp_user_timeout": 1000 * WAIT_SECONDS, "keepalives_idle": WAIT_SECONDS}
        return create_engine(
            url.set(query={name: str(value) for name, value in limits.items()} | dict(url.query)),
            # A prepared statement lives in one server process, and a pooler gives each transaction another.
            connect_args={"prepare_threshold": None},
            pool_pre_ping=True,
            pool_timeout=WAIT_SECONDS,
            max_overflow=40,
            hide_parameters=True,
            json_deserializer=from_json,
        )
    except (ArgumentError, ValueError):
        raise VcdrError("wrong setting database_url: write it as postgresql://USER:PASSWORD@HOST/NAME") from None
    except ImportError:
        raise VcdrError("PostgreSQL needs the `site` extra: run `pip install '.[site]'` in the checkout") from None
