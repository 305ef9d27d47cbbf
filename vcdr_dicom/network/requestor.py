"""Opening an association with a PACS."""

import socket
from collections.abc import Sequence

from pynetdicom import _config
from pynetdicom.ae import ApplicationEntity
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext
from pynetdicom.transport import T_CONNECT, AddressInformation, AssociationSocket

from vcdr_dicom.errors import VcdrError
from vcdr_dicom.network import contexts
from vcdr_dicom.network.options import Destination
from vcdr_dicom.network.tls import client_context

# pynetdicom would otherwise format every PDU and every query's patient for a log that nobody reads.
_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False


class Unreachable(VcdrError):
    pass


class _Requestor(ApplicationEntity):
    """Hands pynetdicom a connection that is already open.

    Left to itself it would only log why a connection failed, leak that socket, and never time out a write.
    """

    def __init__(self, ae_title: str, connection: socket.socket) -> None:
        super().__init__(ae_title)
        self._connection = connection

    def _create_socket(self, assoc: Association, address: AddressInformation, tls_args: object) -> AssociationSocket:
        return _Connected(assoc, address, self._connection)


class _Connected(AssociationSocket):
    def __init__(self, assoc: Association, address: AddressInformation, connection: socket.socket) -> None:
        self._connection = connection
        super().__init__(assoc, address=address)

    def _create_socket(self, address: AddressInformation) -> socket.socket:
        self._is_connected = False
        return self._connection

    def connect(self, primitive: T_CONNECT) -> None:
        self._is_connected = True
        primitive.result = "Evt2"
        self.provider_queue.put(primitive)
        self._ready.set()

    def _shutdown_socket(self) -> None:
        self._connection.close()


def associate(destination: Destination, calling_ae_title: str, offers: Sequence[PresentationContext]) -> Association:
    """Raises Unreachable. Where the peer answers but accepts none of the offers, the result is not established."""
    connection = _connect(destination)
    entity = _Requestor(calling_ae_title, connection)
    entity.implementation_class_uid = contexts.IMPLEMENTATION_CLASS_UID
    entity.implementation_version_name = contexts.IMPLEMENTATION_VERSION
    entity.acse_timeout = entity.dimse_timeout = destination.timeout_seconds
    entity.network_timeout = None
    peer = destination.peer
    association = entity.associate(peer.host, peer.port, list(offers), peer.ae_title, contexts.MAX_PDU_BYTES)
    if association.is_established or association.rejected_contexts:
        return association
    connection.close()
    if association.is_rejected and (answer := association.acceptor.primitive):
        raise Unreachable(f"{destination.address} rejected the association: {answer.reason_str}")
    raise Unreachable(f"{destination.address} gave no DICOM answer; do both sides agree on TLS?")


def _connect(destination: Destination) -> socket.socket:
    peer = destination.peer
    tls = client_context(destination.tls) if destination.tls else None
    try:
        connection = socket.create_connection((peer.host, peer.port), destination.timeout_seconds)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return tls.wrap_socket(connection, server_hostname=peer.host) if tls else connection
    except (OSError, UnicodeError) as error:
        raise Unreachable(f"cannot connect to {destination.address}: {error}") from error
