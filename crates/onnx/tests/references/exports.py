"""The networks of networks.py as ONNX files, in the ways that exporters write them."""

import io
import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import answers
import networks
import onnx
import torch
from onnxruntime.transformers.float16 import convert_float_to_float16
from torch import nn

warnings.simplefilter("ignore")
logging.disable(logging.WARNING)
torch.set_num_threads(1)
PICTURE = answers.blocks(96, 64)


@dataclass(frozen=True)
class Design:
    build: Callable[[], nn.Module]
    usage: answers.Usage


YOLOX = Design(networks.Yolox, answers.YOLOX)
YOLOX_DECODED = Design(lambda: networks.Yolox(decodes=True), answers.YOLOX_DECODED)
ANCHORED = Design(networks.Anchored, answers.V5)
DISTANCES = Design(networks.Distances, answers.V8)
END_TO_END = Design(lambda: networks.EndToEnd(bins=1), answers.SELECTED)
PICODET = Design(networks.PicoDet, answers.PICODET)
PICODET_WITH_NMS = Design(networks.PicoDetWithNms, answers.PICODET_SELECTED)


def export(design: Design, opset: int, batch: int = 1, **options: Any) -> onnx.ModelProto:
    """By PyTorch's tracing exporter, unless `options` have `dynamo=True`."""
    torch.manual_seed(0)
    network = design.build()
    networks.enliven(network, design.usage.feed)
    inputs = {"images": networks.batch_of([design.usage.feed(PICTURE)] * batch)}
    if isinstance(network, networks.PicoDetWithNms):
        inputs["scale_factor"] = torch.ones(1, 2)
    options |= {"input_names": list(inputs), "opset_version": opset, "verbose": False}
    arguments = tuple(inputs.values())
    if options.get("dynamo"):
        program = torch.onnx.export(network, arguments, **options)
        assert program is not None
        model: onnx.ModelProto = program.model_proto
    else:
        file: Any = io.BytesIO()
        torch.onnx.export(network, arguments, file, dynamo=False, **options)
        model = onnx.load_from_string(file.getvalue())
    # These hold source paths and shapes, which take most of a small file.
    del model.graph.value_info[:]
    del model.graph.metadata_props[:]
    for part in [*model.graph.node, *model.graph.initializer, *model.graph.input]:
        del part.metadata_props[:]
    return model


def with_free_shape(design: Design, opset: int) -> onnx.ModelProto:
    model = export(design, opset, dynamic_axes={"images": {0: "batch", 2: "rows", 3: "cols"}})
    onnx.helper.set_model_props(model, {"imgsz": "[64, 96]", "names": "{0: 'ant', 1: 'bee'}"})
    return model


def halved(model: onnx.ModelProto) -> onnx.ModelProto:
    """In f16 between casts. This converter leaves its nodes out of order."""
    converted: onnx.ModelProto = convert_float_to_float16(model, keep_io_types=True)
    del converted.graph.value_info[:]
    return converted


def as_paddle_writes(design: Design, opset: int) -> onnx.ModelProto:
    """With batch norm unfolded, and the weights in Constant nodes."""
    model = export(design, opset, do_constant_folding=False)
    graph = model.graph
    for tensor in graph.initializer:
        graph.node.insert(0, onnx.helper.make_node("Constant", [], [tensor.name], value=tensor))
    del graph.initializer[:]
    return model


def write(path: Path, design: Design, model: onnx.ModelProto) -> None:
    """Saves `model`, and what ONNX Runtime finds with it."""
    onnx.save(model, path)
    answers.record(path, design.usage, PICTURE)
