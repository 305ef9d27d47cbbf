import pytest

from tests.released.restore import DATABASES, restore


@pytest.fixture(params=DATABASES)
def released(request, tmp_path):
    """The released data on each database, not yet migrated: see `Installation`."""
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    return restore(tmp_path, url)
