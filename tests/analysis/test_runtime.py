"""The CUDA path, as far as it can be tried without a GPU."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

from tests.support.datasets import retina
from tests.support.waiting import wait_until
from vcdr_dicom.analysis.analyser import Analyser
from vcdr_dicom.analysis.batching import Batcher
from vcdr_dicom.analysis.model_folder import SHIPPED
from vcdr_dicom.analysis.options import AnalysisOptions
from vcdr_dicom.analysis.picture import Picture
from vcdr_dicom.analysis.runtime import CPU, CUDA, Model, choose_providers
from vcdr_dicom.errors import VcdrError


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
    monkeypatch.setattr("vcdr_dicom.analysis.runtime.choose_providers", lambda _: [CPU])
    with pytest.raises(VcdrError, match="CUDA did not start"):
        Analyser(AnalysisOptions(device="cuda"))


def test_calls_that_wait_run_as_one_batch_and_each_gets_its_own_answer():
    model = Model(SHIPPED / "segmenter.onnx", device="cpu", threads=1)
    inputs = np.random.default_rng(0).normal(size=(5, 1, 3, model.size, model.size)).astype(np.float32)
    sizes, release = [], threading.Event()

    def run(images):
        sizes.append(len(images))
        release.wait()
        return model._run_now(images)

    batcher = Batcher(run)
    with ThreadPoolExecutor(5) as pool:
        answers = [pool.submit(batcher, inputs[0])]
        wait_until(lambda: sizes, what="the first call to run")
        answers += [pool.submit(batcher, images) for images in inputs[1:]]
        wait_until(lambda: len(batcher._waiting) == 4, what="the other calls to queue")
        release.set()
    assert sizes == [1, 4]
    for images, answer in zip(inputs, answers, strict=True):
        for batched, alone in zip(answer.result(), model._run_now(images), strict=True):
            np.testing.assert_allclose(batched, alone, atol=1e-3)


def test_a_failed_batch_raises_and_the_next_one_runs():
    batcher = Batcher(lambda images: [images / len(images[0])])
    with pytest.raises(TypeError):
        batcher(np.ones(1))
    assert batcher(np.ones((1, 2)))[0].tolist() == [[0.5, 0.5]]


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
    # As version 0.1.0 gave them.
    assert analyser.provenance.model_hash.startswith("61e4d8437866")
    assert (measurement.vcdr, measurement.risk) == pytest.approx((0.469, 0.492), abs=0.002)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "risk.onnx").unlink(), r"incomplete.*risk\.onnx"),
        (lambda folder: (folder / "temporal.onnx").unlink(), r"incomplete.*temporal\.onnx"),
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
