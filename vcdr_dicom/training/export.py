"""Write a trained network as ONNX, with the view that it needs in its metadata."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from vcdr_dicom.analysis.runtime import METADATA_KEY
from vcdr_dicom.training.networks import Network
from vcdr_dicom.training.recipe import Stage


def export(network: Network, stage: Stage, path: Path) -> None:
    free = torch.export.Dim.DYNAMIC
    shape = {0: free, 2: free, 3: free} if stage.task == "locator" else {0: free}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # The exporter warns of its own use of PyTorch.
        program = torch.onnx.export(
            network.eval(),
            (torch.zeros(2, 3, stage.size, stage.size),),
            input_names=["images"],
            output_names=["maps", "scores"],
            dynamic_shapes=(shape,),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter's notes hold stack traces, with the paths of the machine that trained.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    _store_as_half(graph)
    fields = {"task", "encoder", "size", "span_discs", "normaliser", "search_sizes"}
    helper.set_model_props(model, {METADATA_KEY: stage.model_dump_json(include=fields)})
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path.with_suffix(".part"), format="protobuf")
    path.with_suffix(".part").replace(path)


def _store_as_half(graph: onnx.GraphProto) -> None:
    """Halve the file. ONNX Runtime widens the weights again as it loads, and computes in 32 bits."""
    for tensor in graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.size > 4096:
            name = tensor.name
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
