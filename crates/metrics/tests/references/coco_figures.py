"""Prints pycocotools' twelve figures and per-class AP for each folder, one line a folder."""

import contextlib
import io
import json
import sys

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def figures(folder: str) -> list[list[float]]:
    truth = COCO(f"{folder}/truth.json")
    scorer = COCOeval(truth, truth.loadRes(f"{folder}/results.json"), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    # Precision is indexed by threshold, recall, class, size range and detection cap.
    per_class = scorer.eval["precision"][:, :, :, 0, -1].mean(axis=(0, 1))
    return [scorer.stats.tolist(), per_class.tolist()]


for case in sys.argv[1:]:
    with contextlib.redirect_stdout(io.StringIO()):
        answer = figures(case)
    print(json.dumps(answer))
