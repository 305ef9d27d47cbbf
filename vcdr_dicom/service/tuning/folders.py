"""The folders that `vcdr manifest` has written, so that an erasure reaches them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from vcdr_dicom.service.tuning.labelled import image_name, known_key, patient_name
from vcdr_dicom.store.database import Connection, serialise
from vcdr_dicom.store.state import read_state, write_state

MANIFEST, PHOTOGRAPHS, MASKS = "manifest.csv", "photographs", "masks"
_STATE = "manifest folders"


@dataclass(frozen=True)
class Visited:
    folder: Path
    obstacle: str | None = None
    """Why the patient could not be looked for there, or removed."""


def remember_folder(conn: Connection, folder: Path) -> None:
    serialise(conn, _STATE)
    write_state(conn, _STATE, sorted({*(read_state(conn, _STATE) or ()), str(folder.resolve())}))


def remove_from_folders(
    conn: Connection, patient_keys: Collection[int], instance_ids: Collection[int]
) -> Iterator[Visited]:
    """Gives those that held the patient, or may still do."""
    if (key := known_key(conn)) is None:
        return
    images = {image_name(key, instance_id, turns) for instance_id in instance_ids for turns in range(4)}
    patients = {patient_name(key, patient_key) for patient_key in patient_keys}
    for folder in map(Path, read_state(conn, _STATE) or ()):
        try:
            if _remove_files(folder, images) | _remove_rows(folder / MANIFEST, images | patients):
                yield Visited(folder)
        except OSError as error:
            yield Visited(folder, error.strerror or "it cannot be used")


def _remove_files(folder: Path, names: Collection[str]) -> bool:
    theirs = [path for part in (PHOTOGRAPHS, MASKS) for path in (folder / part).iterdir() if path.stem in names]
    for path in theirs:
        path.unlink()
    return bool(theirs)


def _remove_rows(table: Path, pseudonyms: Collection[str]) -> bool:
    """By lines, since a spreadsheet may have saved it again in another dialect."""
    lines = table.read_bytes().splitlines(keepends=True) if table.exists() else []
    kept = [line for line in lines if not any(each.encode() in line for each in pseudonyms)]
    if kept != lines:
        table.write_bytes(b"".join(kept))
    return kept != lines
