"""What a folder's stages were trained on, so that a run never resumes on other photographs, labels or base models."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from vcdr_dicom.analysis.model_folder import ModelFolder
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.tabular.manifest import Entry

MATERIAL_FILE = "trained-on.sha256"


def material_digest(entries: Iterable[Entry], base: ModelFolder) -> str:
    """Files count by their content, so the data may move between runs."""
    digest = hashlib.sha256(base.sha256.encode())
    for entry in entries:
        for path in (entry.image, entry.mask):
            if path and path.is_file():  # Training names a missing one.
                digest.update(path.read_bytes())
        digest.update(repr(replace(entry, image=Path(), mask=None, patient="", columns={})).encode())
    return digest.hexdigest()


def claim(folder: Path, digest: str) -> None:
    path = folder / MATERIAL_FILE
    if path.exists() and path.read_text() == digest:
        return
    if path.exists() and any(folder.rglob("*.pt")):
        raise VcdrError(
            f"{folder} was trained on other photographs or labels, or from other base models: choose another folder"
        )
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(digest)
