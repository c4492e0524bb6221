"""Links the six published detectors into a folder, each with its answers.

Usage: published.py MODELS PHOTOS FOLDER
"""

import sys
from pathlib import Path

import answers
import numpy as np
from PIL import Image

models, photos, folder = map(Path, sys.argv[1:])
for name, side, usage in [
    ("yolox_nano", 416, answers.YOLOX),
    ("picodet_s_416", 416, answers.PICODET),
    ("yolov5n", 640, answers.V5),
    ("yolov8n", 640, answers.V8),
    ("yolo11n", 320, answers.V8),
    ("yolo26n", 640, answers.SELECTED),
]:
    # Four photos in one, so that there are many boxes of many sizes.
    tiles = [Image.open(path).convert("RGB") for path in sorted(photos.glob("*.jpg"))[:4]]
    quarters = [np.asarray(tile.resize((side // 2, side // 2))) for tile in tiles]
    picture = np.vstack([np.hstack(quarters[:2]), np.hstack(quarters[2:])])
    path = folder / f"{name}.onnx"
    path.symlink_to(models / path.name)
    answers.record(path, usage, picture)
