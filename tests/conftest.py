"""Fixtures that every part's tests share."""

import gc
import os
import time

import pytest

from tests.support.databases import ensure_sqlite, migrate
from tests.support.needs import need_shared
from tests.support.reuse import reuse_compiled_sql, reuse_networks
from tests.support.servers import Orthanc, Postgres, Redis
from tests.support.service import Serve


def pytest_configure():
    for name in [name for name in os.environ if name.startswith("VCDR_")]:
        del os.environ[name]
    # The site's time zone defaults to the machine's.
    os.environ["TZ"] = "UTC"
    time.tzset()
    reuse_compiled_sql()
    gc.set_threshold(20_000)


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would walk through every library.


@pytest.fixture(scope="module", autouse=True)
def reused_networks():
    """A file that tests how networks are loaded or run overrides this."""
    with pytest.MonkeyPatch.context() as patch:
        reuse_networks(patch)
        yield


@pytest.fixture(autouse=True)
def machines_zone():
    """A `time_zone` setting holds for the whole process, and must not outlast its test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        yield
    time.tzset()


@pytest.fixture(scope="session")
def shared():
    return need_shared()


@pytest.fixture(scope="session")
def session_orthanc(tmp_path_factory):
    with Orthanc(tmp_path_factory.mktemp("orthanc")) as server:
        yield server


@pytest.fixture
def orthanc(session_orthanc):
    """An empty PACS. A test that stops its PACS starts one of its own."""
    session_orthanc.clear()
    return session_orthanc


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_template(postgres):
    migrate(url := postgres.new_database())
    return url


@pytest.fixture
def postgres_url(postgres, postgres_template):
    """With the schema. `postgres.new_database()` has none."""
    yield (url := postgres.new_database(postgres_template))
    postgres.drop_database(url)


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """With the schema."""
    if request.param == "postgresql":
        return request.getfixturevalue("postgres_url")
    return f"sqlite:///{ensure_sqlite(tmp_path / 'test.sqlite')}"


@pytest.fixture(params=["sqlite", "postgresql"])
def empty_database_url(request, tmp_path):
    if request.param == "postgresql":
        return request.getfixturevalue("postgres").new_database()
    return f"sqlite:///{tmp_path}/test.sqlite"


@pytest.fixture
def redis(tmp_path):
    with Redis(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def serve(tmp_path, orthanc):
    with Serve(tmp_path / "serve", "--workers", 1, pacs=orthanc.address) as service:
        yield service
