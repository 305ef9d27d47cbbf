"""Bringing every visit into line when the service starts with other thresholds."""

import hashlib

from vcdr_dicom.service.context import Context
from vcdr_dicom.service.visits.deciding import Reporting, Send, decide_visits, lock_visits
from vcdr_dicom.service.visits.retinas import compare_retinas, sign_retinas
from vcdr_dicom.settings import Settings
from vcdr_dicom.store import audit
from vcdr_dicom.store.database import Connection, serialise
from vcdr_dicom.store.jobs import Job, JobKind, NotYet, Priority, enqueue
from vcdr_dicom.store.records.visits import owners_after
from vcdr_dicom.store.state import read_state, write_state

_STATE = "thresholds"
_VISITS_A_TURN = 40
_RESTART_SECONDS = 10
_OTHER_THRESHOLDS = "a worker has other thresholds than the sweeper: restart every service with the same settings"


def note_upgrade(conn: Connection, settings: Settings) -> None:
    """Any command may upgrade SQLite, with or without the service's settings, so these count only for now."""
    write_state(conn, _STATE, {"hash": _hash(settings), "provisional": True})


def apply_thresholds(context: Context) -> None:
    state = {"hash": _hash(context.settings), "provisional": False}
    with context.db.read() as conn:
        if read_state(conn, _STATE) == state:
            return
    with context.db.write() as conn:
        serialise(conn, _STATE)
        known = read_state(conn, _STATE)
        write_state(conn, _STATE, state)
        # An upgrade leaves it to this walk to sign and compare the stored retinas.
        if known == state or not owners_after(conn, 0, 1):
            return
        _queue(conn, {"hash": state["hash"], "afresh": known["provisional"], "after": 0})
        if known["hash"] != state["hash"]:
            audit.record(conn, "thresholds_changed", audit.SYSTEM)
    context.wake()


def decide_all(context: Context, job: Job) -> None:
    """Takes the next few visits, and queues itself again."""
    if job.payload["hash"] != _hash(context.settings):
        raise NotYet(_RESTART_SECONDS, _OTHER_THRESHOLDS)
    afresh = job.payload["afresh"]
    reporting = Reporting(Send.NOTHING if afresh else Send.NEW_ADVICE, priority=Priority.BACKFILL)
    with context.db.read() as conn:
        owners = owners_after(conn, job.payload["after"], _VISITS_A_TURN)
    for whose in dict.fromkeys(owners.values()):
        sign_retinas(context, whose)
        compare_retinas(context, whose)
        with context.db.write() as conn:
            lock_visits(conn, whose)
            decide_visits(conn, context.settings, whose, reporting, afresh=afresh)
    with context.finishing(job) as conn:
        if owners:
            _queue(conn, job.payload | {"after": max(owners)})


def _queue(conn: Connection, payload: dict[str, object]) -> None:
    enqueue(conn, JobKind.DECIDE_ALL, "", payload=payload, priority=Priority.BACKFILL)


def _hash(settings: Settings) -> str:
    return hashlib.sha256(repr((settings.thresholds, settings.visits.retake_days)).encode()).hexdigest()
