"""Loading the networks, which takes as long as importing the libraries that read and write files."""

from concurrent.futures import Future, ThreadPoolExecutor

from vcdr_dicom.analysis.analyser import Analyser
from vcdr_dicom.analysis.options import AnalysisOptions
from vcdr_dicom.service.batch.threads import threads_for, usable_cores


def start_loading(options: AnalysisOptions, *, at_once: int) -> Future[Analyser]:
    """In another thread, so that the caller can import meanwhile. `at_once` photographs will share the cores."""
    pool = ThreadPoolExecutor(1)
    loading = pool.submit(Analyser, options, threads=usable_cores() // threads_for(at_once))
    pool.shutdown(wait=False)
    return loading
