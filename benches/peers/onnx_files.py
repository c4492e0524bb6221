"""Published ONNX detectors, run as they are by ONNX Runtime and OpenVINO."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from onnx_runtimes import Array, onnx_runtime, onnx_runtimes
from timing import Peer

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])
IMAGENET_STD = np.array([0.229, 0.224, 0.225])


def preprocess(rgb: Array, family: str) -> Array:
    """RGB bytes as the values that the family's files take, still channels last."""
    if family == "yolox":
        return rgb[..., ::-1]
    if family == "picodet":
        return np.asarray((rgb / 255 - IMAGENET_MEAN) / IMAGENET_STD)
    return rgb / 255


def best_score(outputs: Sequence[Array], family: str) -> float:
    """The highest score of any box and class."""
    if family == "picodet":
        # Each level's scores, and then each level's distances.
        return max(float(level.max()) for level in outputs[: len(outputs) // 2])
    boxes = outputs[0][0]
    if family == "yolov8":
        return float(boxes[4:].max())
    if family == "yolo26":
        return float(boxes[:, 4].max())
    return float((boxes[:, 4:5] * boxes[:, 5:]).max())


def forward_peers(path: str, family: str, image: str) -> list[Peer]:
    session = onnx_runtime(Path(path))
    entry = session.get_inputs()[0]
    rgb = np.fromfile(image, np.uint8).reshape(1, *entry.shape[2:], 3)
    kind = np.float16 if entry.type == "tensor(float16)" else np.float32
    x = np.ascontiguousarray(preprocess(rgb, family).transpose(0, 3, 1, 2), kind)
    return [
        Peer(name, partial(forward, x), [best_score(forward(x), family)], reduced="bf16" in name)
        for name, forward in onnx_runtimes(Path(path)).items()
    ]
