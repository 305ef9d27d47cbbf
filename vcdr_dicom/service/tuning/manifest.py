"""A folder of labelled photographs that `vcdr train` and `vcdr evaluate` take as it is."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from vcdr_dicom.analysis.findings import Camera, EyeSource
from vcdr_dicom.analysis.picture import Picture
from vcdr_dicom.dicom.errors import Skipped, Unreadable
from vcdr_dicom.dicom.read.cameras import cameras_of
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.service.context import Context
from vcdr_dicom.service.results.pictures import picture_of
from vcdr_dicom.service.results.reader import Reader
from vcdr_dicom.service.results.research import pseudonym
from vcdr_dicom.service.tuning.folders import MANIFEST, MASKS, PHOTOGRAPHS, remember_folder
from vcdr_dicom.service.tuning.labelled import Labelled, find_labels, image_name, measurement_of, site_key, turns_of
from vcdr_dicom.store.queries.filters import VisitFilters
from vcdr_dicom.store.records.instances import header_of
from vcdr_dicom.store.records.results import StoredResult, find_result
from vcdr_dicom.store.retention import photographs_without_files
from vcdr_dicom.tabular.manifest import mask_of
from vcdr_dicom.tabular.tables import csv_lines

_README = "README.txt"
_HEADING = "Written by `vcdr manifest`, which replaces manifest.csv, photographs/ and masks/ when it runs again."
MEANING = (
    "The column `glaucoma` says whether a clinician referred the eye. A referral is not a diagnosis: where you know "
    "the diagnosis, it is the better label."
)
_PRIVACY = "No file holds a name, ID, UID or date. But a retina identifies a person: treat this folder as patient data."
_FOLDERS = (PHOTOGRAPHS, MASKS)
_OWN_FILE = re.compile(r"[0-9a-f]{20}\.(jpg|png|part)")
_QUALITY = 98
# A large montage takes hundreds of megabytes to decode.
_THREADS = min(4, os.cpu_count() or 1)


@dataclass(frozen=True, kw_only=True)
class Row:
    image: str
    patient: str
    split: str
    set: str
    view: str
    eye: str | None
    glaucoma: int | None
    vcdr: float | None
    mask: str | None


@dataclass(frozen=True)
class Written:
    rows: list[Row]
    left_out: Counter[str]
    eye_unsaid: int


Progress = Callable[[Iterable[Row | str], int], Iterable[Row | str]]


def write_manifest(
    context: Context, reader: Reader, filters: VisitFilters, folder: Path, progress: Progress = lambda rows, _: rows
) -> Written:
    try:
        key = site_key(context)
        _claim(folder, pseudonym(key, f"folder {filters.since} {filters.until}"))
        with context.db.write() as conn:
            remember_folder(conn, folder)
        labels = find_labels(context, filters, key)
        reader.note("exported", "labels", filters, {"patients": [each.patient_key for each in labels.photographs]})
        pool = ThreadPoolExecutor(_THREADS)
        try:
            copies = pool.map(lambda each: _copy(context, each, folder), labels.photographs)
            outcomes = list(progress(copies, len(labels.photographs)))
        finally:
            pool.shutdown(cancel_futures=True)
        rows = [each for each in outcomes if isinstance(each, Row)]
        _list(rows, folder)
        _remove_unlisted(context, key, rows, folder)
    except OSError as error:
        raise VcdrError(f"cannot write to {folder}: {error.strerror or error}") from None
    return Written(
        rows, labels.left_out + Counter(each for each in outcomes if isinstance(each, str)), labels.eye_unsaid
    )


def _claim(folder: Path, selection: str) -> None:
    """Files are deleted from it, and may be the last copies, so it must hold nothing but this selection."""
    readme = folder / _README
    said = readme.read_text(errors="replace") if readme.is_file() else ""
    if folder.exists() and any(folder.iterdir()) and not said.startswith(_HEADING):
        raise VcdrError(f"{folder} holds other files: name a new or empty folder, or one that this command made")
    if said and selection not in said:
        raise VcdrError(f"{folder} was made from another database, or for other --since and --until: name a new one")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    readme.write_text(f"{_HEADING}\n\n{MEANING}\n\n{_PRIVACY}\n\nSelection: {selection}\n")
    for name in _FOLDERS:
        (folder / name).mkdir(mode=0o700, exist_ok=True)


def _copy(context: Context, labelled: Labelled, folder: Path) -> Row | str:
    """Its row, or why it has none. A copy from an earlier run outlasts the stored file."""
    with context.db.read() as conn:
        if not ((result := find_result(conn, labelled.result_id)) and result.findings):
            return "erased meanwhile"
        header = header_of(conn, result.instance_id)
    image, mask, found = f"{PHOTOGRAPHS}/{labelled.name}.jpg", None, measurement_of(result)
    if not (folder / image).exists():
        try:
            if not (picture := picture_of(context, result)):
                return "whose files retention has removed"
            _save_photograph(picture, result, folder / image)
        except (Unreadable, Skipped):
            return "whose files can no longer be read"
    if found.is_redrawn:
        mask = f"{MASKS}/{labelled.name}.png"
        levels = mask_of(found.disc_outline, found.cup_outline, header.rows, header.columns)
        Image.fromarray(np.rot90(levels, -turns_of(result))).save(folder / mask, compress_level=1)
    return Row(
        image=image,
        patient=labelled.patient,
        split=labelled.split,
        set=header.device,
        view="wide" if Camera.WIDE_FIELD in {*cameras_of(header), *result.findings.unvalidated_cameras} else "whole",
        eye=None if result.findings.eye_source is EyeSource.INFERRED else result.eye,
        glaucoma=None if labelled.referral is None else int(labelled.referral),
        vcdr=labelled.vcdr,
        mask=mask,
    )


def _save_photograph(picture: Picture, result: StoredResult, path: Path) -> None:
    """Encoded afresh and upright, since a camera's own JPEG may carry a name in its comments."""
    turns, exif = turns_of(result), Image.Exif()
    exif[ExifTags.Base.Model] = picture.device.encode()  # Of a string, Pillow keeps only the ASCII.
    density = (round(1000 * picture.pixel_aspect), 1000)[:: -1 if turns % 2 else 1]
    unfinished = path.with_suffix(".part")
    upright = Image.fromarray(np.rot90(picture.decode(1)[0], -turns))
    upright.save(unfinished, "JPEG", quality=_QUALITY, subsampling=0, exif=exif, dpi=density)
    unfinished.replace(path)


def _list(rows: Sequence[Row], folder: Path) -> None:
    lines = csv_lines([field.name for field in fields(Row)], (vars(row).values() for row in rows))
    (folder / MANIFEST).write_text("".join(lines), encoding="utf-8", newline="")


def _remove_unlisted(context: Context, key: bytes, rows: Sequence[Row], folder: Path) -> None:
    """But for a photograph's last copy, whose label may return once a doubt is settled or the visit signed again."""
    listed = {folder / name for row in rows for name in (row.image, row.mask) if name}
    files = (path for name in _FOLDERS for path in (folder / name).iterdir())
    if not (unlisted := [path for path in files if path not in listed and _OWN_FILE.fullmatch(path.name)]):
        return
    with context.db.read() as conn:
        last = {image_name(key, each, turns) for each in photographs_without_files(conn) for turns in range(4)}
    for path in unlisted:
        if not (path.suffix == ".jpg" and path.stem in last):
            path.unlink()
