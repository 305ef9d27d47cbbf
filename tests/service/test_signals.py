import subprocess
import sys

PROGRAM = """
import signal, threading
from vcdr_dicom.service.jobs.loops import stop_on_signals
stop = stop_on_signals()
threading.Timer(0.2, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGTERM)).start()
stop.wait()
"""


def test_a_signal_stops_the_service_whichever_thread_gets_it():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True, timeout=120)
