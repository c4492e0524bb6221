"""Inference runtimes on a CPU: the forward pass, and a JPEG file's bytes to boxes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import darknet_torch
import numpy as np
import torch
from decoding import reduced_flags
from onnx_runtimes import Array, Forward, onnx_runtimes
from timing import Peer


def runtimes(cfg: Path, network: darknet_torch.Network) -> dict[str, Forward]:
    """Each runtime, ready to run the folded `network` as PyTorch exports it."""
    names = [f"head{at}" for at, it in enumerate(network.sections) if it["kind"] == "yolo"]
    path = cfg.with_suffix(".peer.onnx")
    if not path.exists():
        example = (torch.zeros(1, 3, *network.size),)
        torch.onnx.export(
            network, example, path, input_names=["x"], output_names=names, dynamo=False
        )

    dnn = cv2.dnn.readNetFromONNX(str(path))

    def opencv(x: Array) -> Sequence[Array]:
        dnn.setInput(x)
        return dnn.forward(names)

    return {"OpenCV DNN": opencv, **onnx_runtimes(path)}


def forward_peers(cfg: str, image: str, device: str) -> list[Peer]:
    network = darknet_torch.load(Path(cfg))
    network.fold()
    x = darknet_torch.read_image(image, network.size)
    peers = [darknet_torch.inference(network, x, torch.device(device))]
    for name, forward in runtimes(Path(cfg), network).items():
        run = partial(forward, x.numpy())
        answer = darknet_torch.spot_values([torch.tensor(head) for head in run()])
        peers.append(Peer(name, run, answer, reduced="bf16" in name))
    return peers


def sigmoid(x: Array) -> Array:
    return np.reciprocal(1 + np.exp(-x))  # type: ignore[no-any-return]


def candidates(raw: Array, anchors: Array, width: int, threshold: float) -> Array:
    """One YOLOv3 head's rows of x, y, w, h, score and class. Only likely slots are decoded."""
    raw = raw.reshape(len(anchors), -1, *raw.shape[2:])
    anchor, row, col = np.nonzero(raw[:, 4] > np.log(threshold / (1 - threshold)))
    slots = raw[anchor, :, row, col]
    centres = (sigmoid(slots[:, :2]) + np.stack([col, row], 1)) * (width / raw.shape[3])
    sizes = np.exp(slots[:, 2:4]) * anchors[anchor]
    scores = sigmoid(slots[:, 4:5]) * sigmoid(slots[:, 5:])
    slot, label = np.nonzero(scores > threshold)
    return np.column_stack([(centres - sizes / 2)[slot], sizes[slot], scores[slot, label], label])


def jpeg_peers(cfg: str, jpeg: str, sample: str, threshold: float, iou: float) -> list[Peer]:
    """OpenCV's decoder and NMS around each runtime.

    The answer is the three best scores in `sample`, which needs no resizing.
    """
    network = darknet_torch.load(Path(cfg))
    network.fold()
    height, width = network.size
    data, sample_data = np.fromfile(jpeg, np.uint8), np.fromfile(sample, np.uint8)
    flags = reduced_flags(data, width, height)
    anchors = [
        np.array(it["anchors"].split(","), float).reshape(-1, 2)[
            np.array(it["mask"].split(","), int)
        ]
        for it in network.sections
        if it["kind"] == "yolo"
    ]

    def detect(forward: Forward, data: Array, flags: int, threshold: float) -> Array:
        picture: Any = cv2.imdecode(data, flags)
        heads = forward(cv2.dnn.blobFromImage(picture, 1 / 255, (width, height)))
        pairs = zip(heads, anchors, strict=True)
        rows: Any = np.concatenate([candidates(*pair, width, threshold) for pair in pairs])
        labels = rows[:, 5].astype(np.int32)
        kept = cv2.dnn.NMSBoxesBatched(rows[:, :4], rows[:, 4], labels, threshold, iou)
        rows[:, :4] *= [picture.shape[1] / width, picture.shape[0] / height] * 2
        return np.asarray(rows[list(kept)])

    peers = []
    for name, forward in runtimes(Path(cfg), network).items():
        best = detect(forward, sample_data, cv2.IMREAD_COLOR_RGB, threshold)[:3, 4]
        run = partial(detect, forward, data, flags, threshold)
        peers.append(Peer(name, run, best.tolist(), "bf16" in name))
    return peers
