"""`analyze` and `analyze_many`."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from pydicom import Dataset

from vcdr_dicom.analysis.analyser import Analyser
from vcdr_dicom.analysis.findings import Status
from vcdr_dicom.analysis.options import AnalysisOptions
from vcdr_dicom.api.result import Result, result_of
from vcdr_dicom.api.sources import FilePath, Source, readable
from vcdr_dicom.errors import InputError
from vcdr_dicom.service.batch.files import FileOutcome, Readable, analyse_file
from vcdr_dicom.service.batch.inputs import files_under
from vcdr_dicom.service.batch.threads import MOST_THREADS, in_order, threads_for, usable_cores
from vcdr_dicom.settings import PREFIX, read_settings, settings_file

_LOADING = threading.Lock()


def analyze(source: Source, *, config: FilePath | None = None) -> Result:
    """Measure one photograph: a DICOM, JPEG, PNG or TIFF file, a pydicom dataset, or a rows x columns x RGB array.

    `config` is a settings file, as for `vcdr analyze --config`. A photograph that cannot be measured, or a broken
    file, gives a result whose `status` and `reason` say so. A path that names no file raises `OSError`, a source of
    the wrong form `InputError`, and a wrong setting `VcdrError`.
    """
    given = readable(source)
    if isinstance(given, Path):
        if given.is_dir():
            raise IsADirectoryError(f"{given} is a folder: give it to analyze_many")
        given.stat()
    return result_of(analyse_file(given, _analyser(config)), given)


def analyze_many(sources: Iterable[Source] | Source, *, config: FilePath | None = None) -> Iterator[Result]:
    """Measure photographs on all cores, and give their results in order, as they are asked for.

    A folder stands for every file in it, at any depth. Whatever is wrong with one source gives a result with the
    status "error", and the rest go on.
    """
    analyser = _analyser(config)
    threads = max(threads_for(MOST_THREADS), analyser.concurrency)

    def work(item: tuple[Readable, bool] | InputError) -> Result:
        if isinstance(item, InputError):
            return result_of(FileOutcome(None, Status.ERROR, str(item)), None)
        given, is_found = item
        return result_of(analyse_file(given, analyser, may_be_stray=is_found), given)

    return in_order(work, _taken(sources), threads, ahead=2 * threads)


def _taken(sources: Iterable[Source] | Source) -> Iterator[tuple[Readable, bool] | InputError]:
    """Each with whether it was merely found in a folder."""
    # All of these but a path can be iterated over, yet are one source.
    is_one = isinstance(sources, str | bytes | Dataset) or (isinstance(sources, np.ndarray) and _is_picture(sources))
    for source in sources if isinstance(sources, Iterable) and not is_one else [sources]:
        try:
            given = readable(source)
        except InputError as error:
            yield error
            continue
        if isinstance(given, Path):
            yield from ((path, path != given) for path in files_under(given))
        else:
            # The caller may fill the same array again before a thread has read it.
            yield given.copy() if isinstance(given, np.ndarray) else given, False


def _is_picture(array: np.ndarray) -> bool:
    """Rather than a stack of pictures, or a column of paths."""
    return array.ndim in (2, 3)


def _analyser(config: FilePath | None) -> Analyser:
    file = settings_file(Path(config).expanduser() if config else None)
    variables = frozenset((name, os.environ.get(name)) for name in os.environ if name.upper().startswith(PREFIX))
    content = None
    with suppress(OSError):  # Reading the settings explains it.
        content = file and file.read_bytes()
    with _LOADING:
        return _loaded(_options(file, content, variables), os.getpid())


@lru_cache(maxsize=4)
def _options(file: Path | None, *_read_from: object) -> AnalysisOptions:
    """Checking all the settings again would add a tenth to each call."""
    return read_settings(file).analysis


@lru_cache(maxsize=4)
def _loaded(options: AnalysisOptions, _process: int) -> Analyser:
    """Once for each process, since ONNX Runtime's threads do not survive a fork."""
    # As in the command's batches: the cores are shared out among photographs first.
    return Analyser(options, threads=max(1, usable_cores() // MOST_THREADS))
