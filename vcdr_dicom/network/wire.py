"""The upper-layer protocol (PS3.8 section 9.3) as a blocking stream.

pynetdicom's own acceptor polls every millisecond in two threads per association, reads 4 kB at a time, believes any
PDU length, and shakes hands for TLS on the thread that accepts. So the listener reads the socket itself, and leaves to
pynetdicom the encoding of the association's request and answer.
"""

import socket
import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from vcdr_dicom.errors import VcdrError

PIECE_BYTES = 1 << 18
MAX_REQUEST_BYTES = 1 << 18
MAX_COMMAND_BYTES = 1 << 14
_PDU_HEADER = struct.Struct(">BxL")
_PDV_HEADER = struct.Struct(">LBB")
_IS_COMMAND, _IS_LAST = 1, 2


class Pdu(IntEnum):
    ASSOCIATE_RQ = 1
    ASSOCIATE_RJ = 3
    DATA = 4
    RELEASE_RQ = 5
    RELEASE_RP = 6
    ABORT = 7


class ProtocolError(VcdrError):
    """The peer broke the protocol. The message holds none of its bytes."""


class Released(Exception):
    """The peer asked to end the association."""


class _Fragment(NamedTuple):
    context_id: int
    flags: int
    size: int


class Wire:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._reader = connection.makefile("rb", PIECE_BYTES)
        self._left_in_pdu = 0
        self.peer_max_pdu = 0

    def close(self) -> None:
        self._reader.close()

    def read_request(self) -> bytes:
        header = self._read(_PDU_HEADER.size)
        kind, size = _PDU_HEADER.unpack(header)
        if kind != Pdu.ASSOCIATE_RQ:
            raise ProtocolError("not a DICOM association request; does only one side use TLS?")
        if size > MAX_REQUEST_BYTES:
            raise ProtocolError(f"the association request is larger than {MAX_REQUEST_BYTES} bytes")
        return header + self._read(size)

    def read_command(self) -> tuple[int, bytes]:
        """The next message's presentation context and command set."""
        command = bytearray()
        while True:
            fragment = self._next_fragment()
            if not fragment.flags & _IS_COMMAND or len(command) + fragment.size > MAX_COMMAND_BYTES:
                raise ProtocolError(f"expected a command of at most {MAX_COMMAND_BYTES} bytes")
            command += self._read(fragment.size)
            if fragment.flags & _IS_LAST:
                return fragment.context_id, bytes(command)

    def read_dataset(self, context_id: int) -> Iterator[bytes]:
        """The data set that follows a command, in pieces that stay small whatever the PDUs' size."""
        while True:
            fragment = self._next_fragment()
            if fragment.flags & _IS_COMMAND or fragment.context_id != context_id:
                raise ProtocolError("another message began inside a data set")
            for start in range(0, fragment.size, PIECE_BYTES):
                yield self._read(min(PIECE_BYTES, fragment.size - start))
            if fragment.flags & _IS_LAST:
                return

    def send_command(self, context_id: int, command: bytes) -> None:
        room = max(self.peer_max_pdu - _PDV_HEADER.size, 2) if self.peer_max_pdu else len(command)
        for start in range(0, len(command), room):
            piece = command[start : start + room]
            flags = _IS_COMMAND | (_IS_LAST if start + room >= len(command) else 0)
            self.send(Pdu.DATA, _PDV_HEADER.pack(len(piece) + 2, context_id, flags) + piece)

    def send(self, kind: Pdu, body: bytes = bytes(4)) -> None:
        self.send_encoded(_PDU_HEADER.pack(kind, len(body)) + body)

    def send_encoded(self, pdu: bytes) -> None:
        self._connection.sendall(pdu)

    def _next_fragment(self) -> _Fragment:
        while not self._left_in_pdu:
            kind, self._left_in_pdu = _PDU_HEADER.unpack(self._read(_PDU_HEADER.size))
            if kind == Pdu.RELEASE_RQ:
                self._read(4)
                raise Released
            if kind == Pdu.ABORT:
                raise ConnectionAbortedError
            if kind != Pdu.DATA:
                raise ProtocolError(f"unexpected PDU of type {kind}")
        size, context_id, flags = _PDV_HEADER.unpack(self._read(_PDV_HEADER.size))
        self._left_in_pdu -= size + 4
        if size < 2 or self._left_in_pdu < 0:
            raise ProtocolError("a fragment's length does not fit its PDU")
        return _Fragment(context_id, flags, size - 2)

    def _read(self, size: int) -> bytes:
        content = self._reader.read(size)
        if len(content) < size:
            raise ConnectionResetError
        return content
