"""One epoch of augmented batches, on a thread for each core: zoom, shift, flip and colour."""

import os
import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from decoding import reduced_flags
from numpy.typing import NDArray
from timing import Peer
from torchvision import io, tv_tensors
from torchvision.transforms import v2

Array = NDArray[Any]
Sample = tuple[Array, Array]
"""RGB bytes as [rows, cols, 3], and box corners in pixels."""


def with_opencv(picture: Array, corners: Array, size: tuple[int, int], vary: bool) -> Sample:
    """As YOLO trainers usually do it: one affine warp, then look-up tables in HSV."""

    def around(middle: float, reach: float) -> float:
        return middle + vary * random.uniform(-reach, reach)

    zoom = size[0] / picture.shape[1] * around(1, 0.28)
    scale = np.array([-zoom if vary and random.random() < 0.5 else zoom, zoom])
    middle = np.array([around(0.5, 0.1), around(0.5, 0.1)]) * size
    shift = middle - scale * np.array(picture.shape[1::-1]) / 2
    matrix = np.column_stack([np.diag(scale), shift])
    picture = cv2.warpAffine(picture, matrix, size, borderValue=(128, 128, 128))
    if vary:
        levels = np.arange(256)
        tables = [(levels + around(0, 3)) % 180, levels * around(1, 0.35), levels * around(1, 0.25)]
        table = np.dstack(tables).clip(0, 255).astype(np.uint8)
        varied = cv2.LUT(cv2.cvtColor(picture, cv2.COLOR_RGB2HSV), table)
        picture = cv2.cvtColor(varied, cv2.COLOR_HSV2RGB)
    moved = np.sort(corners.reshape(-1, 2, 2) * scale + shift, 1)
    return picture, moved.clip(0, size).reshape(-1, 4)


VARY = v2.Compose(
    [
        v2.RandomAffine(0, (0.1, 0.1), (0.75, 1.33), interpolation=v2.InterpolationMode.BILINEAR),
        v2.RandomHorizontalFlip(),
        v2.ColorJitter(brightness=0.25, saturation=0.35, hue=0.015),
    ]
)


def with_torchvision(picture: Array, corners: Array, size: tuple[int, int], vary: bool) -> Sample:
    boxes = tv_tensors.BoundingBoxes(corners, format="XYXY", canvas_size=picture.shape[:2])
    pair = v2.Resize(size[::-1])(torch.from_numpy(picture).permute(2, 0, 1), boxes)
    image, boxes = VARY(*pair) if vary else pair
    return image.permute(1, 2, 0).numpy(), boxes.numpy()


def batch_peers(path: str, width: int, height: int, batch: int, cached: bool) -> list[Peer]:
    """Random batches cannot be compared, so the answer is of an epoch with no variation: the mean
    level of each channel, and the mean of each box edge."""
    files = sorted(Path(path, "images/train").iterdir())
    texts = {it: Path(path, "labels/train", f"{it.stem}.txt").read_text() for it in files}
    labels = {it: np.array(text.split(), float).reshape(-1, 5) for it, text in texts.items()}
    flags = reduced_flags(np.fromfile(files[0], np.uint8), width, height)
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))

    def peer(name: str, read: Callable[[Path], Any], transform: Callable[..., Sample]) -> Peer:
        @cache
        def kept(file: Path) -> Array:
            return np.asarray(cv2.resize(read(file), (width, height), interpolation=cv2.INTER_AREA))

        decode: Callable[[Path], Array] = kept if cached else read

        def sample(vary: bool, file: Path) -> Sample:
            picture, centres, sizes = decode(file), labels[file][:, 1:3], labels[file][:, 3:]
            corners = np.hstack([centres - sizes / 2, centres + sizes / 2])
            return transform(picture, corners * (picture.shape[1::-1] * 2), (width, height), vary)

        def epoch(vary: bool) -> tuple[list[Array], tuple[Array, ...]]:
            images, boxes = zip(*pool.map(partial(sample, vary), files), strict=True)
            return [np.stack(images[at : at + batch]) for at in range(0, len(files), batch)], boxes

        batches, boxes = epoch(False)
        answer = [*np.concatenate(batches).mean((0, 1, 2)), *np.concatenate(boxes).mean(0)]
        return Peer(name, partial(epoch, True), answer)

    return [
        peer("OpenCV", lambda file: cv2.imread(str(file), flags), with_opencv),
        peer(
            "torchvision",
            lambda file: io.decode_image(str(file)).permute(1, 2, 0).numpy(),
            with_torchvision,
        ),
    ]
