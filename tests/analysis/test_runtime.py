"""The CUDA path, as far as it can be tried without a GPU."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import onnxruntime
import pytest

from tests.support.datasets import jpeg, retina
from tests.support.waiting import wait_until
from vcdr_dicom.analysis.analyser import Analyser
from vcdr_dicom.analysis.model_folder import SHIPPED
from vcdr_dicom.analysis.networks.batching import Batcher
from vcdr_dicom.analysis.networks.runtime import CPU, CUDA, choose_providers
from vcdr_dicom.analysis.options import AnalysisOptions
from vcdr_dicom.analysis.picture import Picture
from vcdr_dicom.errors import GpuError, VcdrError
from vcdr_dicom.service.batch.files import analyse_file


@pytest.fixture(scope="module")
def reused_networks():
    """Not here: each test loads and runs its own."""


def test_cuda_is_chosen_where_it_is_offered_unless_the_cpu_is_asked_for(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    assert choose_providers("auto")[0][0] == choose_providers("cuda")[0][0] == CUDA
    assert choose_providers("cpu") == [CPU]


def test_asking_for_cuda_from_a_cpu_build_fails_at_start(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CPU])
    with pytest.raises(VcdrError, match="built without CUDA"):
        Analyser(AnalysisOptions(device="cuda"))


def test_a_silent_fall_back_to_the_cpu_fails_where_cuda_was_asked_for(monkeypatch):
    monkeypatch.setattr("vcdr_dicom.analysis.networks.runtime.choose_providers", lambda _: [CPU])
    with pytest.raises(VcdrError, match="CUDA did not start"):
        Analyser(AnalysisOptions(device="cuda"))


def test_what_onnx_runtime_prints_of_cuda_stays_out_of_the_output(monkeypatch, capsys):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load libcudnn"))
    choose_providers("auto")
    assert capsys.readouterr() == ("", "Failed to load libcudnn\n")


def test_calls_that_wait_share_batches_of_one_size_and_each_gets_its_own_answer():
    calls = [np.full((count, 2), count) + np.arange(count)[:, None] / 8 for count in (1, 2, 7, 3)]
    batches, release = [], threading.Event()

    def run(images):
        batches.append(images)
        release.wait()
        return [-images, images.sum(1)]

    batcher = Batcher(run, 4)
    with ThreadPoolExecutor(4) as pool:
        answers = [pool.submit(batcher, calls[0])]
        wait_until(lambda: batches, what="the first call to run")
        answers += [pool.submit(batcher, images) for images in calls[1:]]
        wait_until(lambda: len(batcher._waiting) == 12, what="the other calls to queue")
        release.set()
    assert [batch.shape for batch in batches] == [(4, 2)] * 4
    for images, answer in zip(calls, answers, strict=True):
        assert [output.tolist() for output in answer.result()] == [(-images).tolist(), images.sum(1).tolist()]


def test_a_failed_batch_raises_and_the_next_one_runs():
    batcher = Batcher(lambda images: [images / len(images[0])], 2)
    with pytest.raises(TypeError):
        batcher(np.ones(1))
    assert batcher(np.ones((1, 2)))[0].tolist() == [[0.5, 0.5]]


@pytest.fixture
def pretended_gpu(monkeypatch):
    """Sessions on the CPU that claim to be on CUDA. Gives the shapes that each was run with."""
    shapes, run = {}, onnxruntime.InferenceSession.run

    def recorded(session, outputs, inputs):
        shapes.setdefault(session, set()).add(inputs["images"].shape)
        return run(session, outputs, inputs)

    monkeypatch.setattr(onnxruntime.InferenceSession, "get_providers", lambda _: [CUDA, CPU])
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", recorded)
    return shapes


def test_on_a_gpu_each_session_sees_one_shape_and_the_numbers_are_the_same(request):
    picture, options = Picture.from_pixels(retina()), AnalysisOptions(views=18)
    on_cpu = Analyser(options).analyse(picture).measurement
    shapes = request.getfixturevalue("pretended_gpu")
    on_gpu = Analyser(options).analyse(picture).measurement
    assert (on_gpu.vcdr, on_gpu.risk) == pytest.approx((on_cpu.vcdr, on_cpu.risk), abs=0.001)
    assert {len(seen) for seen in shapes.values()} == {1}


def test_a_failure_of_the_gpu_is_not_blamed_on_the_file(pretended_gpu, monkeypatch, tmp_path):
    analyser = Analyser(AnalysisOptions())
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", Mock(side_effect=RuntimeError("CUDA failure 700")))
    (tmp_path / "eye.jpg").write_bytes(jpeg(retina()))
    with pytest.raises(GpuError, match="CUDA failure 700"):
        analyse_file(tmp_path / "eye.jpg", analyser)


def test_a_sites_own_folder_sets_the_version_and_threshold(tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "models")
    (folder / "models.json").write_text('{"version": "site-1", "risk_threshold": 0.55}')
    analyser = Analyser(AnalysisOptions(model_dir=folder))
    assert (analyser.provenance.model_version, analyser.risk_threshold) == ("site-1", 0.55)


def test_a_folder_that_names_no_second_networks_runs_its_three_alone(tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "models")
    (folder / "models.json").write_text('{"version": "2027.01.02+61e4d843", "risk_threshold": 0.68}')
    analyser = Analyser(AnalysisOptions(model_dir=folder), threads=1)
    measurement = analyser.analyse(Picture.from_pixels(retina())).measurement
    assert measurement.vcdr == pytest.approx(0.469, abs=0.002)  # As version 0.1.0 gave it, with no outliner.


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "risk.onnx").unlink(), r"incomplete.*risk\.onnx"),
        (lambda folder: (folder / "outliner.onnx").unlink(), r"incomplete.*outliner\.onnx"),
        (lambda folder: (folder / "risk.onnx").write_bytes(b"junk"), r"risk\.onnx cannot be loaded"),
        (lambda folder: shutil.copy(folder / "segmenter.onnx", folder / "risk.onnx"), "holds a segmenter"),
        (lambda folder: (folder / "models.json").write_text('{"version": "1"}'), "risk_threshold"),
    ],
)
def test_a_spoilt_model_folder_is_named(tmp_path, spoil, message):
    folder = shutil.copytree(SHIPPED, tmp_path / "models")
    spoil(folder)
    with pytest.raises(VcdrError, match=message):
        Analyser(AnalysisOptions(model_dir=folder))


def test_the_shipped_models_fit_in_30_megabytes():
    assert 0 < sum(path.stat().st_size for path in SHIPPED.glob("*.onnx")) <= 30e6
