"""Prints what OpenCV DNN finds in a picture that is already at a Darknet network's size.

Usage: opencv_boxes.py CFG WEIGHTS PICTURE SCORE
Each row is [class, score, x1, y1, x2, y2], before any clipping or suppression.
"""

import json
import sys

import cv2
import numpy as np

cfg, weights, path, least = sys.argv[1:]
picture = cv2.imread(path)
size = np.array(picture.shape[1::-1])
net = cv2.dnn.readNetFromDarknet(cfg, weights)
net.enableWinograd(False)
net.setInput(cv2.dnn.blobFromImage(picture, 1 / 255, swapRB=True))
rows = np.concatenate(net.forward(net.getUnconnectedOutLayersNames())).astype(float)
centres, reaches, scores = rows[:, :2] * size, rows[:, 2:4] * size / 2, rows[:, 5:]
corners = np.hstack([centres - reaches, centres + reaches])
found = np.argwhere(scores > float(least))
json.dump([[int(c), scores[box, c], *corners[box]] for box, c in found], sys.stdout)
