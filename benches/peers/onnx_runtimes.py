"""ONNX Runtime and OpenVINO, each set up for the lowest latency on a CPU."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

# OpenVINO reports its use over the network when this package can be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import onnxruntime  # noqa: E402
import openvino  # noqa: E402
from numpy.typing import NDArray  # noqa: E402

# Errors only: some published files draw a warning for each of their weights.
onnxruntime.set_default_logger_severity(3)

Array = NDArray[Any]
Forward = Callable[[Array], Sequence[Array]]


def onnx_runtime(path: Path) -> onnxruntime.InferenceSession:
    return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])


def onnx_runtimes(path: Path) -> dict[str, Forward]:
    """Each runtime by name, ready to run the file on its one input."""
    session = onnx_runtime(path)
    entry = session.get_inputs()[0].name
    core = openvino.Core()

    def vino(precision: str) -> Forward:
        hints = {"INFERENCE_PRECISION_HINT": precision, "PERFORMANCE_HINT": "LATENCY"}
        request = core.compile_model(path, "CPU", hints).create_infer_request()
        return lambda x: request.infer([x], share_inputs=True, share_outputs=True).to_tuple()

    found: dict[str, Forward] = {
        "ONNX Runtime": lambda x: session.run(None, {entry: x}),
        "OpenVINO f32": vino("f32"),
    }
    if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        found["OpenVINO bf16"] = vino("bf16")
    return found
