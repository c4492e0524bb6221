"""OpenCV's quickest way to a picture that is about to be shrunk."""

from typing import Any

import cv2

REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_COLOR_8,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    1: cv2.IMREAD_COLOR,
}


def reduced_flags(jpeg: Any, width: int, height: int) -> int:
    """The flags that decode `jpeg` to RGB at the smallest scale that still covers the size."""
    whole: Any = cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
    room = max(1, min(whole.shape[1] / width, whole.shape[0] / height))
    factor = max(factor for factor in REDUCTIONS if factor <= room)
    return REDUCTIONS[factor] & ~cv2.IMREAD_COLOR | cv2.IMREAD_COLOR_RGB
