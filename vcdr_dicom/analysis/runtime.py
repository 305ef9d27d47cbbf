"""Run one ONNX network, on the CPU or on CUDA."""

import json
from pathlib import Path

import numpy as np
import onnxruntime

from vcdr_dicom.analysis.batching import Batcher, Run
from vcdr_dicom.analysis.views import NORMALISERS
from vcdr_dicom.arrays import Floats, Pixels
from vcdr_dicom.errors import VcdrError

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
METADATA_KEY = "vcdr"


def choose_providers(device: str) -> list[object]:
    offered = CUDA in onnxruntime.get_available_providers()
    if device == "cuda" and not offered:
        raise VcdrError(
            "device is cuda, but this ONNX Runtime was built without CUDA: "
            "install onnxruntime-gpu in place of onnxruntime, or set device to cpu"
        )
    if device == "cpu" or not offered:
        return [CPU]
    onnxruntime.preload_dlls()  # Finds CUDA and cuDNN where pip installed them.
    # TF32 would round differently from the CPU, and an exhaustive search would recur for every batch size.
    return [(CUDA, {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}), CPU]


class Model:
    """A network, with the view of a picture that it was trained on."""

    def __init__(self, path: Path, *, device: str = "auto", threads: int = 0) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # A spinning pool would take the cores from decoding and from the other networks.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers = choose_providers(device)
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers)
            metadata = json.loads(self._session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise VcdrError(f"{path} cannot be loaded as a model made by `vcdr train`: {error}") from error
        # ONNX Runtime falls back to the CPU by itself where the driver or the GPU is missing.
        self.device = "cuda" if CUDA in self._session.get_providers() else "cpu"
        if device == "cuda" and self.device != "cuda":
            raise VcdrError("device is cuda, but CUDA did not start: check the GPU, its driver, CUDA and cuDNN")
        if metadata["task"] != path.stem:
            raise VcdrError(f"{path} holds a {metadata['task']} model, not a {path.stem} model")
        self.size: int = metadata["size"]
        self.span_discs: float = metadata["span_discs"]
        self.nasal_discs: float | None = metadata.get("nasal_discs")
        self.search_sizes: list[int] = sorted(metadata["search_sizes"])
        self._normalise = NORMALISERS[metadata["normaliser"]]
        self._run: Run = Batcher(self._run_now) if self.device == "cuda" else self._run_now

    def __call__(self, views: list[Pixels]) -> tuple[Floats, Floats]:
        """The maps and the scores for each view."""
        maps, scores = self._run(np.stack([self._normalise(view) for view in views]))
        return maps, scores

    def _run_now(self, images: Floats) -> list[Floats]:
        return list(self._session.run(None, {"images": images}))
