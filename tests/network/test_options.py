import pytest
from pydantic import ValidationError

from vcdr_dicom.errors import VcdrError
from vcdr_dicom.network.options import Destination, ListenerOptions, Tls
from vcdr_dicom.network.tls import server_context


@pytest.mark.parametrize(
    ("address", "peer"),
    [(" PACS@pacs.example:104 ", ("PACS", "pacs.example", 104)), ("MY @PACS@[::1]:4242", ("MY @PACS", "::1", 4242))],
)
def test_a_bare_address_is_a_destination(address, peer):
    destination = Destination.model_validate(address)
    assert (destination.peer, destination.name) == (peer, address.strip())


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"address": "pacs.example:104"}, "AE@HOST:PORT"),
        ({"address": "PACS@pacs.example:70000"}, "AE@HOST:PORT"),
        ({"address": "A_TITLE_THAT_IS_TOO_LONG@pacs.example:104"}, "1 to 16"),
        ({"address": "ftp://pacs.example"}, "https://HOST"),
        ({"address": "https://vcdr:hush@pacs.example"}, "credentials out of the address"),
        ({"address": "http://pacs.example", "secret_env": "TOKEN"}, "in the clear"),
        ({"address": "http://pacs.example", "tls": {}}, "https://"),
        ({"address": "PACS@pacs.example:104", "secret_env": "TOKEN"}, "for DICOMweb"),
        ({"address": "PACS@pacs.example:104", "objects": ["PDF", "jpeg"]}, "objects.1"),
    ],
)
def test_a_wrong_destination_is_explained_without_its_secret(fields, message):
    with pytest.raises(ValidationError, match=message) as caught:
        Destination(**fields)
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "eye-server.example"])
def test_off_loopback_the_listener_needs_its_senders(host):
    with pytest.raises(ValidationError, match="allowed_senders"):
        ListenerOptions(host=host)


def test_a_key_that_does_not_fit_its_certificate_is_named(server_tls, client_tls):
    with pytest.raises(VcdrError, match=r"client\.key"):
        server_context(Tls(certificate=server_tls.certificate, private_key=client_tls.private_key))
