"""Opening datasets, and scoring a file of results."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from xml.etree import ElementTree

import hotcoco
import numpy as np
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from timing import Peer, timed_once

PYCOCOTOOLS = SimpleNamespace(COCO=COCO, COCOeval=COCOeval)


def totals(boxes: Iterable[Sequence[float]]) -> list[float]:
    """What loaders are compared by: the sums of the boxes' left, top, width and height."""
    return list(np.sum(list(boxes), 0))


def coco_peers(path: str) -> list[Peer]:
    def answer(labels: Any) -> list[float]:
        return totals(it["bbox"] for it in labels.dataset["annotations"])

    fast = partial(hotcoco.COCO, path)
    return [
        Peer("hotcoco", fast, answer(fast())),
        timed_once("pycocotools", partial(COCO, path), answer),
    ]


def voc_peers(path: str) -> list[Peer]:
    """Python's own XML parser, which torchvision's VOC reader is built on."""

    def run() -> list[list[float]]:
        boxes = []
        for file in sorted(Path(path).rglob("*.xml")):
            for box in ElementTree.parse(file).iter("bndbox"):
                x1, y1, x2, y2 = (
                    float(box.findtext(k, "")) for k in ("xmin", "ymin", "xmax", "ymax")
                )
                boxes.append([x1, y1, x2 - x1, y2 - y1])
        return boxes

    return [Peer("ElementTree", run, totals(run()))]


def yolo_peers(path: str) -> list[Peer]:
    """Each picture's size from its header, and its labels in pixels."""

    def run() -> list[list[float]]:
        boxes = []
        for file in sorted(Path(path).glob("images/*/*")):
            with Image.open(file) as picture:
                width, height = picture.size
            labels = Path(path, "labels", file.parent.name, f"{file.stem}.txt")
            for line in labels.read_text().splitlines():
                _, x, y, w, h = map(float, line.split())
                boxes.append([(x - w / 2) * width, (y - h / 2) * height, w * width, h * height])
        return boxes

    return [Peer("Pillow", run, totals(run()))]


def score_peers(truth: str, results: str, with_pycocotools: bool) -> list[Peer]:
    """The answer is COCO's twelve figures."""

    def score(library: Any) -> list[float]:
        labels = library.COCO(truth)
        evaluation = library.COCOeval(labels, labels.loadRes(results), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
        return list(evaluation.stats)

    peers = [Peer("hotcoco", partial(score, hotcoco), score(hotcoco))]
    if with_pycocotools:
        peers.append(timed_once("pycocotools", partial(score, PYCOCOTOOLS), list))
    return peers
