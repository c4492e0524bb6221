"""Checks an ONNX export, and prints what ONNX Runtime finds in pictures at its input size.

Usage: onnx_boxes.py MODEL SCORE PICTURE...
There is a list of [class, score, x1, y1, x2, y2] for each picture, from one batch of them all,
and a last list for the first picture in a batch of its own.
"""

import json
import sys

import numpy as np
import onnx
import onnxruntime
from PIL import Image

model, least, *paths = sys.argv[1:]
onnx.checker.check_model(model, full_check=True)
session = onnxruntime.InferenceSession(model)
images = np.stack([np.asarray(Image.open(path)) for path in paths])
images = (images.transpose(0, 3, 1, 2) / 255).astype(np.float32)
lists = []
for batch in images, images[:1]:
    for boxes, scores in zip(*session.run(["boxes", "scores"], {"images": batch}), strict=True):
        found = np.argwhere(scores > float(least))
        lists.append([[int(c), float(scores[box, c]), *boxes[box].tolist()] for box, c in found])
json.dump(lists, sys.stdout)
