"""Runs Ultralytics' package, which is kept from the network and from the user's settings.

Usage: with_ultralytics.py export FOLDER [CASE...]
           Exports its architectures with random weights, and their answers.
       with_ultralytics.py predict MODEL PICTURE SCORE
           Prints its class names, and its unsuppressed boxes as [class, score, x1, y1, x2, y2].
"""

import contextlib
import importlib
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import answers
import networks
import torch

PICTURE = answers.blocks(192, 128)
# Each case's architecture, how its output is read, and the exporter's options. There,
# `nms=False` asks for the end-to-end head.
CASES: dict[str, tuple[str, answers.Usage | None, dict[str, Any]]] = {
    "v5u": ("yolov5n", answers.V8, {"opset": 11}),
    "v8s": ("yolov8s", answers.V8, {"opset": 22}),
    "v8-free": ("yolov8n", answers.V8, {"dynamic": True, "simplify": False}),
    "v8-nms": ("yolov8n", answers.SELECTED, {"nms": True}),
    "v9": ("yolov9t", answers.V8, {"opset": 12, "simplify": False}),
    "v10": ("yolov10n", answers.SELECTED, {"nms": False}),
    "11-free": ("yolo11n", answers.V8, {"dynamic": True}),
    "11-f16": ("yolo11n", answers.V8, {"half": True, "batch": 2}),
    "26": ("yolo26n", answers.V8, {}),
    "26-free": ("yolo26n", answers.SELECTED, {"nms": False, "dynamic": True, "simplify": False}),
    "refused/segment": ("yolo11n-seg", None, {"simplify": False}),
    "refused/pose": ("yolo11n-pose", None, {"simplify": False}),
    "refused/obb": ("yolo11n-obb", None, {"simplify": False}),
}


def yolo(model: str) -> Any:
    # The package reads its settings when it is imported.
    return importlib.import_module("ultralytics").YOLO(model)


def export(folder: Path, case: str) -> None:
    architecture, usage, options = CASES[case]
    torch.manual_seed(0)
    model = yolo(f"{architecture}.yaml")
    networks.enliven(model.model, answers.unit_rgb)
    with contextlib.chdir(folder):
        written = model.export(format="onnx", imgsz=PICTURE.shape[:2], **options)
    path = folder / f"{case}.onnx"
    path.parent.mkdir(exist_ok=True)
    (folder / written).rename(path)
    if usage:
        answers.record(path, usage, PICTURE)


def predict(model: str, picture: str, score: str) -> None:
    with contextlib.redirect_stdout(sys.stderr):
        [result] = yolo(model).predict(picture, conf=float(score), iou=1.0, max_det=9999)
    boxes = [[int(row[5]), row[4], *row[:4]] for row in result.boxes.data.tolist()]
    json.dump([list(result.names.values()), boxes], sys.stdout)


def main() -> None:
    with tempfile.TemporaryDirectory() as settings:
        os.environ.update(
            YOLO_OFFLINE="true",
            YOLO_AUTOINSTALL="false",
            YOLO_VERBOSE="false",
            YOLO_CONFIG_DIR=settings,
        )
        if sys.argv[1] == "predict":
            predict(*sys.argv[2:])
            return
        for case in sys.argv[3:] or CASES:
            export(Path(sys.argv[2]), case)


if __name__ == "__main__":
    main()
