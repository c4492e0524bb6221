"""Prints the path of a timm model's published weights, and its last feature map for a picture.

Usage: timm_features.py REPOSITORY FILE PICTURE
"""

import json
import sys

import numpy as np
import timm
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file

repository, file, picture = sys.argv[1:]
path = hf_hub_download(repository, file)
model = timm.create_model(repository.removeprefix("timm/")).eval()
model.load_state_dict(load_file(path))
if "mobilenetv4" in repository:
    del model.blocks[-1]  # gridsight leaves this one wide layer out.
pixels = np.asarray(Image.open(picture)) / 255
pixels = (pixels - model.pretrained_cfg["mean"]) / model.pretrained_cfg["std"]
with torch.no_grad():
    features = model.forward_features(torch.tensor(pixels).float().permute(2, 0, 1)[None])
json.dump([path, features.flatten().tolist()], sys.stdout)
