"""The options that many commands share."""

import gc
import getpass
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vcdr_dicom.errors import VcdrError

if TYPE_CHECKING:
    from vcdr_dicom.service.context import Context
    from vcdr_dicom.service.results.reader import Reader

ConfigOption = Annotated[Path | None, typer.Option("--config", help="The settings file. [default: $VCDR_CONFIG]")]
DataDirOption = Annotated[
    Path | None, typer.Option("--data-dir", help="The folder of the database and stored files. [default: vcdr-data]")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]


def _check_workbook(path: Path | None) -> Path | None:
    """Before anything is read, and so recorded as exported."""
    if path and (path.suffix.lower() != ".xlsx" or path.is_dir() or not path.parent.is_dir()):
        raise VcdrError(f"--xlsx {path}: name a file that ends in .xlsx, in a folder that exists")
    return path


WorkbookOption = Annotated[
    Path | None, typer.Option("--xlsx", metavar="FILE", help="Write an Excel workbook.", callback=_check_workbook)
]


def open_context(config: Path | None, data_dir: Path | None, *, create: bool = False) -> "Context":
    """Open the service's records. Unless `create`, a mistyped folder is an error, not an empty database."""
    from vcdr_dicom.service import opening
    from vcdr_dicom.settings import load_settings
    from vcdr_dicom.store.database import SQLITE_FILE

    settings = load_settings(config, data_dir=data_dir)
    if not (create or settings.database_url or (settings.data_dir / SQLITE_FILE).exists()):
        raise VcdrError(f"there is no database in {settings.data_dir}: give the --data-dir that `vcdr serve` uses")
    return opening.open_context(settings)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise VcdrError(f"cannot make the folder {folder}: {error.strerror}") from None


@contextmanager
def without_collection() -> Iterator[None]:
    """For importing libraries or reading a large table. Searching them for cycles takes up to a third of the time."""
    gc.disable()
    try:
        yield
    finally:
        # This passes all that was made to the oldest generation, unsearched.
        gc.freeze()
        gc.unfreeze()
        gc.enable()


def as_share(option: str, given: float) -> float:
    share = given / 100 if given > 1 else given
    if not 0.5 <= share <= 1:
        raise VcdrError(f"{option} {given:g}: give a share from 0.5 to 1, or a percentage from 50 to 100")
    return share


def operator() -> str:
    """Who runs this command, for the audit log."""
    return f"cli:{getpass.getuser()}"


def reader_for(context: "Context") -> "Reader":
    from vcdr_dicom.service.results.reader import Reader

    return Reader(context, operator(), "cli")


def note_shown(context: "Context", what: str, **shown: Iterable[int | None]) -> None:
    """The keywords are those of `audit.LISTS`."""
    rows = {kind: list(numbers) for kind, numbers in shown.items()}
    # Monitors run these commands all day, and an empty list shows nobody.
    if any(rows.values()):
        reader_for(context).note("viewed", what, shown=rows)
