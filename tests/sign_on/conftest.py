from types import SimpleNamespace

import pytest

from tests.sign_on.mock import mock_provider
from tests.support.core import open_migrated
from tests.support.web import Browser
from vcdr_dicom.settings import Settings
from vcdr_dicom.web.app import create_app


@pytest.fixture
def mock():
    with mock_provider() as server:
        yield server


def opened(folder, mock, **settings):
    with open_migrated(Settings(data_dir=folder, sso=mock.settings(), **settings)) as context:
        app = create_app(context)
        yield SimpleNamespace(context=context, app=app, browser=Browser(app))


@pytest.fixture
def site(tmp_path, mock):
    yield from opened(tmp_path, mock)


@pytest.fixture
def any_site(tmp_path, mock, database_url):
    yield from opened(tmp_path, mock, database_url=database_url)
