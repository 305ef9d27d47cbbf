import threading
from types import SimpleNamespace

from tests.support.core import open_core, receive, standing
from tests.support.datasets import photograph
from worker.tasks import Work


def test_a_gpu_worker_has_several_photographs_in_hand_at_once(tmp_path):
    with open_core(tmp_path) as context:
        real, together = context.analyser, threading.Barrier(3, timeout=60)

        def analyse(picture):
            together.wait()
            return real.analyse(picture)

        context._analyser = SimpleNamespace(concurrency=3, analyse=analyse)
        receive(context, *(photograph() for _ in range(3)))
        work = Work(context.settings)
        work.context = context
        work()
        assert [result.status for result in standing(context)] == ["measured"] * 3
