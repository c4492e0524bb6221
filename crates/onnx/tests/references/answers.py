"""What ONNX Runtime finds with a detector's file, saved beside it for the Rust tests.

NAME.json has `picture`, the name of a file of RGB bytes at the input's size, and `boxes`, each as
[class, score, x1, y1, x2, y2]. Every box that scores over `complete_above` is listed.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, numpy_helper

Array = NDArray[Any]
SCORE = 0.05


def unit_rgb(picture: Array) -> Array:
    return picture / 255


def bytes_bgr(picture: Array) -> Array:
    return picture[..., ::-1]


def imagenet(picture: Array) -> Array:
    return np.asarray((picture / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])


def listed(corners: Array, scores: Array) -> Array:
    """A row for each box and class."""
    boxes, classes = np.nonzero(scores > SCORE)
    return np.column_stack([classes, scores[boxes, classes], corners[boxes]])


def corners_of(rows: Array) -> Array:
    return np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2])


def cells(picture: Array, stride: int) -> Array:
    """The column and row of each cell."""
    rows, cols = np.mgrid[: -(-picture.shape[0] // stride), : -(-picture.shape[1] // stride)]
    return np.column_stack([cols.ravel(), rows.ravel()])


def read_own(outputs: list[Array], _picture: Array) -> Array:
    return listed(outputs[0][0], outputs[1][0])


def read_columns(outputs: list[Array], _picture: Array) -> Array:
    rows = outputs[0][0].T
    return listed(corners_of(rows), rows[:, 4:])


def read_rows(outputs: list[Array], _picture: Array) -> Array:
    rows = outputs[0][0]
    return listed(corners_of(rows), rows[:, 4:5] * rows[:, 5:])


def read_selected(outputs: list[Array], _picture: Array) -> Array:
    rows = outputs[0][0]
    return np.asarray(rows[rows[:, 4] > SCORE][:, [5, 4, 0, 1, 2, 3]])


def read_yolox(outputs: list[Array], picture: Array) -> Array:
    grids = {stride: cells(picture, stride) for stride in (8, 16, 32)}
    strides = np.concatenate([np.full((len(grid), 1), stride) for stride, grid in grids.items()])
    rows = outputs[0].copy()
    rows[0, :, :2] = (rows[0, :, :2] + np.concatenate(list(grids.values()))) * strides
    rows[0, :, 2:4] = np.exp(rows[0, :, 2:4]) * strides
    return read_rows([rows], picture)


def read_picodet(outputs: list[Array], picture: Array) -> Array:
    found = []
    for level, stride in enumerate((8, 16, 32, 64)):
        powers = np.exp(outputs[4 + level][0].astype(float).reshape(-1, 4, 8))
        distances = powers @ np.arange(8) / powers.sum(axis=2)
        centres = cells(picture, stride) + 0.5
        corners = np.hstack([centres - distances[:, :2], centres + distances[:, 2:]]) * stride
        found.append(listed(corners, outputs[level][0]))
    return np.concatenate(found)


@dataclass(frozen=True)
class Usage:
    """How a family's own code feeds a file, and reads its outputs."""

    feed: Callable[[Array], Array]
    read: Callable[[list[Array], Array], Array]


OWN = Usage(unit_rgb, read_own)
V5 = Usage(unit_rgb, read_rows)
V8 = Usage(unit_rgb, read_columns)
SELECTED = Usage(unit_rgb, read_selected)
YOLOX = Usage(bytes_bgr, read_yolox)
YOLOX_DECODED = Usage(bytes_bgr, read_rows)
PICODET = Usage(imagenet, read_picodet)
PICODET_SELECTED = Usage(imagenet, read_selected)


def widened(model: onnx.ModelProto) -> onnx.ModelProto:
    """Casts all that is f16 in `model` to f32."""
    graph = model.graph
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in [*graph.initializer, *(it.t for it in attributes if it.HasField("t"))]:
        if tensor.data_type == TensorProto.FLOAT16:
            values = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == TensorProto.FLOAT16:
            attribute.i = TensorProto.FLOAT
    for value in [*graph.input, *graph.output]:
        if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    del graph.value_info[:]
    return model


def answer(path: Path, usage: Usage, picture: Array) -> dict[str, Any]:
    model = widened(onnx.load(path))
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    first, *others = session.get_inputs()
    batch = first.shape[0] if isinstance(first.shape[0], int) else 1
    feeds = {first.name: np.stack([usage.feed(picture).transpose(2, 0, 1)] * batch)}
    # PaddlePaddle's second input is the factor that the picture was resized with.
    feeds |= {other.name: np.ones((1, 2)) for other in others}
    outputs = session.run(None, {name: it.astype(np.float32) for name, it in feeds.items()})
    boxes = usage.read(outputs, picture).astype(float)

    operators = {node.op_type for node in model.graph.node}
    complete_above = SCORE
    if "NonMaxSuppression" in operators:
        complete_above = 1
    elif "TopK" in operators:
        complete_above = max(SCORE, round(float(outputs[0][0, :, 4].min()), 5))
    rows = [[int(box[0]), round(box[1], 5), *box[2:].round(3)] for box in boxes]
    return {"complete_above": complete_above, "boxes": rows}


def save(path: Path, picture: Array, picture_name: str, found: dict[str, Any]) -> None:
    """Writes what was `found` with the file at `path`, and the picture."""
    (path.parent / picture_name).write_bytes(picture.tobytes())
    text = json.dumps({"picture": picture_name, **found}, separators=(",", ":"))
    path.with_suffix(".json").write_text(text + "\n")


def record(path: Path, usage: Usage, picture: Array) -> None:
    name = f"{picture.shape[1]}x{picture.shape[0]}.rgb"
    save(path, picture, name, answer(path, usage, picture))


def blocks(width: int, height: int, seed: int = 0) -> Array:
    """A picture of coloured blocks with grain."""
    random = np.random.default_rng(seed)
    colours = random.integers(0, 200, (height // 11 + 1, width // 13 + 1, 3))
    flat = colours.repeat(11, axis=0).repeat(13, axis=1)[:height, :width]
    return np.asarray(flat + random.integers(0, 56, flat.shape), np.uint8)
