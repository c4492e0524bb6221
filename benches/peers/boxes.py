"""IoU matrices, NMS and label encoding, on rows of numbers that the suite wrote as JSON."""

import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import powerboxes
import torch
from numpy.typing import NDArray
from timing import Peer
from torchvision import ops

Array = NDArray[Any]


def read_rows(path: str) -> Array:
    return np.array(json.loads(Path(path).read_text()), np.float32)


def iou_peers(path: str) -> list[Peer]:
    """Every box against every box. The answer is every 97th value."""
    rects = np.ascontiguousarray(read_rows(path)[:, :4])
    tensor = torch.from_numpy(rects)

    def peer(name: str, run: Callable[[], Any], is_distance: bool) -> Peer:
        values = np.asarray(run()).ravel()[::97]
        return Peer(name, run, (1 - values if is_distance else values).tolist())

    return [
        peer("torchvision", partial(ops.box_iou, tensor, tensor), False),
        peer("powerboxes", partial(powerboxes.iou_distance, rects, rects), True),
        peer("powerboxes parallel", partial(powerboxes.parallel_iou_distance, rects, rects), True),
    ]


def nms_peers(path: str, threshold: float) -> list[Peer]:
    """The answer is the indices that are kept, in ascending order."""
    rows = read_rows(path)
    rects, scores = np.ascontiguousarray(rows[:, :4]), rows[:, 4].astype(np.float64)
    sized: Any = np.hstack([rects[:, :2], rects[:, 2:] - rects[:, :2]]).astype(np.float64)
    single: Any = scores.astype(np.float32)
    runs: dict[str, Callable[[], Any]] = {
        "torchvision": partial(ops.nms, torch.tensor(rects), torch.tensor(single), threshold),
        "powerboxes": partial(powerboxes.nms, rects, scores, threshold, 0.0),
        "powerboxes rtree": partial(powerboxes.rtree_nms, rects, scores, threshold, 0.0),
        "OpenCV": partial(cv2.dnn.NMSBoxes, sized, single, 0.0, threshold),
    }
    return [Peer(name, run, sorted(run().tolist())) for name, run in runs.items()]


def encode_labels(
    images: list[list[list[float]]], anchors: list[list[float]], side: int, classes: int
) -> list[Array]:
    """YOLOv3's objectness, location, classes and scale for three levels, finest first."""
    arrays = []
    for stride in (8, 16, 32):
        slots, grid = (len(images), 3), (side // stride,) * 2
        arrays += [
            np.zeros((*slots, *grid), np.float32),
            np.zeros((*slots, 4, *grid), np.float32),
            np.zeros((*slots, classes, *grid), np.float32),
            np.ones((*slots, *grid), np.float32),
        ]
    for image, truths in enumerate(images):
        for x1, y1, x2, y2, label in truths:
            width, height = x2 - x1, y2 - y1
            shared = [min(w, width) * min(h, height) for w, h in anchors]
            ious = [
                s / (w * h + width * height - s) for s, (w, h) in zip(shared, anchors, strict=True)
            ]
            best = ious.index(max(ious))
            level, anchor = divmod(best, 3)
            objectness, location, classification, scale = arrays[4 * level : 4 * level + 4]
            x, y = (x1 + x2) / (16 << level), (y1 + y2) / (16 << level)
            row, col = int(y), int(x)
            sizes = math.log(width / anchors[best][0]), math.log(height / anchors[best][1])
            objectness[image, anchor, row, col] = 1
            location[image, anchor, :, row, col] = x - col, y - row, *sizes
            classification[image, anchor, int(label), row, col] = 1
            scale[image, anchor, row, col] = 2 - width * height / side**2
    return arrays


def label_peers(path: str, anchors: list[list[float]], side: int, classes: int) -> list[Peer]:
    """The answer is a sum over each array, weighted by position, of what differs from blank."""
    run = partial(encode_labels, json.loads(Path(path).read_text()), anchors, side, classes)
    changes = [array.ravel() - (at % 4 == 3) for at, array in enumerate(run())]
    answer = [np.sum(it[at] * (1 + at % 7)) for it in changes for at in [np.flatnonzero(it)]]
    return [Peer("NumPy loop", run, answer)]
