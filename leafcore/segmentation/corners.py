"""The flat corners that turning a picture adds to it."""

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.images.morphology import SQUARE

_SIDE = 96
# Of 255: how far JPEG moves a flat colour.
_FLAT = 6


def without_corners(rgb: Array) -> Array:
    """The picture itself, or a copy whose corners continue its paper, so that this is taken for no object."""
    if (kept := _kept_cells(rgb)) is None:
        return rgb
    outside = cv2.dilate(cv2.bitwise_not(kept), SQUARE, iterations=2)
    paper = cv2.resize(cv2.inpaint(_cells(rgb), outside, 3, cv2.INPAINT_TELEA), rgb.shape[1::-1])
    return cv2.copyTo(paper, cv2.resize(outside, rgb.shape[1::-1]), rgb.copy())


def turned_picture(rgb: Array) -> Array:
    """255 within the picture as it was before it was turned, which is everywhere if it never was."""
    kept = _kept_cells(rgb)
    if kept is None:
        return np.full(rgb.shape[:2], 255, np.uint8)
    return cv2.resize(kept, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _cells(rgb: Array) -> Array:
    return cv2.resize(rgb, (_SIDE, _SIDE), interpolation=cv2.INTER_NEAREST_EXACT)


def _kept_cells(rgb: Array) -> Array | None:
    """255 for the `_cells` that are no such corners. None if there are none."""
    corners = rgb[[0, 0, -1, -1], [0, -1, 0, -1]].astype(float)
    if np.ptp(corners, axis=0).max() > _FLAT or min(rgb.shape[:2]) < _SIDE:
        return None
    fill = corners.mean(axis=0)
    shown = cv2.medianBlur(cv2.bitwise_not(cv2.inRange(_cells(rgb), fill - _FLAT, fill + _FLAT)), 3)
    if not all(line.any() for line in (shown[:4], shown[-4:], shown[:, :4], shown[:, -4:])):
        return None
    hull = cv2.convexHull(cv2.findNonZero(shown))
    inside = cv2.fillConvexPoly(np.zeros_like(shown), hull, [255])
    rim = cv2.erode(inside, SQUARE) - cv2.erode(inside, SQUARE, iterations=4)
    if (
        not _is_rectangle(hull, rgb.shape)
        or not 0.4 < inside.mean() / 255 < 0.98
        or cv2.mean(shown, rim)[0] < 0.85 * 255
    ):
        return None
    return cv2.max(cv2.min(inside, shown), cv2.erode(inside, SQUARE, iterations=3))


def _is_rectangle(hull: Array, shape: tuple[int, ...]) -> bool:
    """Whether its sides, but for those that the frame cuts, are at right angles in a picture of `shape`."""
    starts = cv2.approxPolyDP(hull, 1.5, closed=True)[:, 0]
    ends = np.roll(starts, 1, axis=0)
    along_frame = ((np.maximum(starts, ends) < 2) | (np.minimum(starts, ends) > _SIDE - 3)).any(axis=1)
    sides = (ends - starts)[~along_frame] @ (shape[1], 1j * shape[0])
    return bool(abs((np.sign(sides) ** 4 * np.abs(sides)).sum()) > 0.95 * np.abs(sides).sum())
