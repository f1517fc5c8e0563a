"""The resampling that training and mapping share. Images are (rows, columns, bands)."""

import math
from collections.abc import Callable

import cv2
import numpy as np
from affine import Affine

#: What a network sees where there is no imagery. It normalises to zero, like a convolution's padding.
BLANK = 128


def resize(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return resample(image, Affine.scale(image.shape[1] / shape[1], image.shape[0] / shape[0]), shape)


def resample(image: np.ndarray, placement: Affine, shape: tuple[int, int]) -> np.ndarray:
    """Bilinear samples of `image`, whose border repeats outwards.

    `placement` takes the result's pixel corners to the image's. Detail more than twice as fine as
    the result is averaged first, so that it does not alias.
    """
    across, down = (max(1, math.floor(step + 1e-6)) for step in steps(placement))
    if across * down > 1:
        rows, columns = math.ceil(image.shape[0] / down), math.ceil(image.shape[1] / across)
        extra_rows, extra_columns = rows * down - image.shape[0], columns * across - image.shape[1]
        image = cv2.copyMakeBorder(image, 0, extra_rows, 0, extra_columns, cv2.BORDER_REPLICATE)
        image = by_fours(lambda bands: cv2.resize(bands, (columns, rows), interpolation=cv2.INTER_AREA), image)
        placement = Affine.scale(1 / across, 1 / down) @ placement
    return by_fours(lambda bands: _warp(bands, placement, shape, cv2.INTER_LINEAR, cv2.BORDER_REPLICATE), image)


def resample_mask(mask: np.ndarray, placement: Affine, shape: tuple[int, int]) -> np.ndarray:
    """The mask's value under each pixel centre of the result; 0 outside it."""
    return _warp(mask, placement, shape, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)


def by_fours(action: Callable[[np.ndarray], np.ndarray], image: np.ndarray) -> np.ndarray:
    """Much of OpenCV takes at most four bands at a time."""
    if image.ndim == 2 or image.shape[2] <= 4:
        return action(image)
    return np.dstack([action(image[..., first : first + 4]) for first in range(0, image.shape[2], 4)])


def steps(placement: Affine) -> tuple[float, float]:
    """Image columns and rows that one pixel of the result spans."""
    return math.hypot(placement.a, placement.b), math.hypot(placement.d, placement.e)


def _warp(image: np.ndarray, placement: Affine, shape: tuple[int, int], method: int, border: int) -> np.ndarray:
    """OpenCV counts from pixel centres. Composing that with Affine would take longer than the warp."""
    rows = (placement.a, placement.b, placement.c), (placement.d, placement.e, placement.f)
    matrix = np.array([(across, down, shift + (across + down - 1) / 2) for across, down, shift in rows])
    return cv2.warpAffine(image, matrix, shape[::-1], flags=method | cv2.WARP_INVERSE_MAP, borderMode=border)
