"""Finding the black or white margin that fills a file around its imagery, where no tag marks it.

A collar is a flat patch of pure black or white that lies along the imagery's edge, or is wider than
any roof or shadow. Both tests look only so far, so a pixel gets the same answer from any chunk.
"""

import cv2
import numpy as np

from geomdrcn.imagery.boxes import Box

#: How far the steps below reach. Results hold only this far inside the array that they are given.
MARGIN_PX = 24
_FLAT_PX = 9  # side of the smallest square that counts as a flat patch
_NOISE_PX = 12  # how far JPEG's ringing spreads from a collar's border
_ALONG_EDGE_PX = 64
_PURE, _NOISY = 4, 16  # largest distance from black or white, in every band
_EXTREMES = (0, 255)


def find_collar(
    pixels: np.ndarray, valid: np.ndarray, suspect: np.ndarray, widest_roof_px: int, spare_px: int
) -> tuple[np.ndarray | None, bool]:
    """The collar among the suspect pixels, if any, and whether a patch left the array before it could be judged.

    The outer `spare_px` are there only to follow patches into.
    """
    collar, undecided = None, False
    rim, far = _FLAT_PX - 1, np.array(valid.shape[::-1])
    for extreme in _EXTREMES:
        if not (box := _worth_a_look(pixels, valid, extreme, _ALONG_EDGE_PX)):
            continue
        part = box.window.toslices()
        patches = _flat_patches(pixels[part], valid[part], extreme) & suspect[part]
        if not patches[rim:-rim, rim:-rim].any():
            continue
        patches = cv2.copyMakeBorder(patches[rim:-rim, rim:-rim], rim, rim, rim, rim, cv2.BORDER_CONSTANT)
        count, labels, stats, _ = cv2.connectedComponentsWithStats(patches)
        corner, size = stats[:, :2] + box[:2], stats[:, 2:4]
        on_edge = np.zeros(count, bool)
        on_edge[labels[_dilate(~valid[part], 3).view(bool)]] = True
        is_collar = size.max(axis=1) >= np.where(on_edge, _ALONG_EDGE_PX, widest_roof_px)
        runs_out = ((corner <= rim) | (corner + size >= far - rim)).any(axis=1)
        runs_out &= ((corner + size > spare_px) & (corner < far - spare_px)).all(axis=1)
        is_collar[0] = runs_out[0] = False
        undecided |= bool((runs_out & ~is_collar).any())
        if is_collar.any():
            collar = np.zeros(valid.shape, bool) if collar is None else collar
            collar[part] |= _with_noise(is_collar[labels], pixels[part], extreme) & suspect[part]
    return collar, undecided


def hides_imagery(upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """Where one file's pixels may be collar and those of the file beneath are not."""
    hidden, valid = np.zeros(upper.shape[:2], bool), np.ones(upper.shape[:2], bool)
    for extreme in _EXTREMES:
        if _worth_a_look(upper, valid, extreme):
            hidden |= _with_noise(_flat_patches(upper, valid, extreme), upper, extreme)
    return hidden & ~(_near(lower, 0, _PURE) | _near(lower, 255, _PURE)).view(bool)


def _worth_a_look(pixels: np.ndarray, valid: np.ndarray, extreme: int, least_px: int = 0) -> Box | None:
    """Round all flat patches, bar those narrower than `least_px` that lie well inside the array, as roofs do."""
    step = _FLAT_PX // 2  # such a square holds 2×2 of these samples
    coarse = cv2.inRange(pixels[::step, ::step, 1], np.array(extreme - _PURE), np.array(extreme + _PURE))
    coarse = cv2.morphologyEx(coarse | ~valid[::step, ::step], cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    if not (outlines := cv2.findContours(coarse, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]):
        return None
    corner, size = np.hsplit(step * np.array(list(map(cv2.boundingRect, outlines))), 2)
    slack, far = _FLAT_PX + 3 * step, valid.shape[::-1]
    counts = ((size + slack >= least_px) | (corner <= slack) | (corner + size + slack >= far)).any(axis=1)
    if not counts.any():
        return None
    box = Box.around(*corner[counts].min(axis=0), *(corner + size)[counts].max(axis=0))
    return box.grown(slack + MARGIN_PX).overlap(Box(0, 0, *far))


def _flat_patches(pixels: np.ndarray, valid: np.ndarray, extreme: int) -> np.ndarray:
    """Pure pixels that fill a square, alone or with the void beyond the imagery."""
    pure = _near(pixels, extreme, _PURE) & valid
    return cv2.morphologyEx(pure | ~valid, cv2.MORPH_OPEN, np.ones((_FLAT_PX, _FLAT_PX), np.uint8)) & pure


def _with_noise(patches: np.ndarray, pixels: np.ndarray, extreme: int) -> np.ndarray:
    fringed = _dilate(patches, 2 * _NOISE_PX + 1) & _near(pixels, extreme, _NOISY)
    return cv2.morphologyEx(fringed, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)).view(bool)


def _near(pixels: np.ndarray, extreme: int, distance: int) -> np.ndarray:
    return (cv2.inRange(pixels[..., :3], np.full(3, extreme - distance), np.full(3, extreme + distance)) > 0).view(
        np.uint8
    )


def _dilate(mask: np.ndarray, side_px: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), np.ones((side_px, side_px), np.uint8))
