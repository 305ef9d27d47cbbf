"""Work of libraries that the tests would repeat hundreds of times with the same input, done once in each process.

The product's own code still runs each time. Commands and services that a test starts get none of this.
"""

import hashlib
from functools import cache

import numpy as np
from sqlalchemy import Engine, event
from sqlalchemy.util import LRUCache

from vcdr_dicom.analysis.model_folder import SHIPPED
from vcdr_dicom.analysis.networks import runtime
from vcdr_dicom.dicom.read.oct import recogniser


def _fingerprint(array):
    return array.shape, array.dtype, hashlib.sha256(np.ascontiguousarray(array)).digest()


class _RememberingSession:
    def __init__(self, session):
        self._session, self._outputs = session, LRUCache(100)

    def __getattr__(self, name):
        return getattr(self._session, name)

    def run(self, names, inputs):
        key = (str(names), *((name, _fingerprint(array)) for name, array in inputs.items()))
        if (outputs := self._outputs.get(key)) is None:
            outputs = self._outputs[key] = self._session.run(names, inputs)
        return [output.copy() for output in outputs]


_open, _chances = runtime._open, recogniser._chances
_readings = {}


@cache
def _shipped_session(*arguments):
    return _RememberingSession(_open(*arguments))


def _session(path, *arguments):
    return (_shipped_session if path.parent == SHIPPED else _open)(path, *arguments)


def _reading(word, view):
    if (key := (_fingerprint(word.ink), view)) not in _readings:
        _readings[key] = _chances(word, view)
    return _readings[key]


def reuse_networks(patch):
    """A shipped network is loaded once for each device and number of threads, and sees each input once."""
    patch.setattr(runtime, "_open", _session)
    patch.setattr(recogniser, "_chances", _reading)


class _Statements(LRUCache):
    """SQLAlchemy's key begins with the dialect, of which each engine has its own."""

    def get(self, key):
        return super().get((key[0].name, *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((key[0].name, *key[1:]), compiled)


def reuse_compiled_sql():
    statements = _Statements(3000)
    event.listen(Engine, "engine_connect", lambda conn: conn.execution_options(compiled_cache=statements))
