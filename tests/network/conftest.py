import pytest

from tests.support.certificates import Authority


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="session")
def server_tls(authority):
    return authority.issue("server")


@pytest.fixture(scope="session")
def client_tls(authority):
    return authority.issue("client")


@pytest.fixture(scope="session")
def stranger_tls(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("other-authority")).issue("stranger")
