"""From the pixels of one leaf to a mask in one piece."""

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.images.morphology import to_complex

# Shares of the largest piece's area.
_DUST = 0.003
_PINHOLE = 0.0002
_MOST_PIECES = 60
BARE_SHARE = 0.25
"""A gap is real if this much of it shows paper. Others are highlights or pale blotches."""


def mend(found: Array, bare: Mask) -> Array:
    """A 0/1 map without dust and false holes, its pieces joined by lines where a pale stalk broke it."""
    contours, hierarchy = cv2.findContours(found, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if len(contours) < 2:
        return found
    parents = hierarchy[0, :, 3]
    areas = np.array([cv2.contourArea(contour) + len(contour) / 2 for contour in contours])
    areas /= areas.max()
    pieces = [int(piece) for piece in np.argsort(-areas) if parents[piece] < 0 and areas[piece] > _DUST]
    pieces = pieces[:_MOST_PIECES]
    leaf = np.zeros_like(found)
    for piece in pieces:
        cv2.drawContours(leaf, [contours[piece]], 0, [1], cv2.FILLED)
    for hole in (hole for hole in np.flatnonzero(areas > _PINHOLE).tolist() if parents[hole] in pieces):
        x, y, width, height = cv2.boundingRect(contours[hole])
        box = np.s_[y : y + height, x : x + width]
        filled = cv2.drawContours(np.zeros_like(found[box]), [contours[hole] - (x, y)], 0, [1], cv2.FILLED)
        gap = filled > found[box]
        if np.count_nonzero(bare[box][gap]) > BARE_SHARE * np.count_nonzero(gap):
            leaf[box][gap] = 0
    _bridge(leaf, [contours[piece] for piece in pieces])
    return leaf


def _bridge(leaf: Array, contours: list[Array]) -> None:
    """Draw the shortest lines that join all the contours."""
    if len(contours) < 2:
        return
    outlines = [to_complex(contour[:: 1 + len(contour) // 150]) for contour in contours]
    points = np.concatenate(outlines)
    owners = np.repeat(np.arange(len(outlines)), list(map(len, outlines)))
    gaps, nearest = np.full(len(points), np.inf), np.zeros_like(points)
    joined, newest = np.zeros(len(points), bool), 0
    for _ in outlines[1:]:
        joined |= owners == newest
        distances = np.abs(points[:, None] - outlines[newest])
        shortest, ends = distances.min(axis=1), outlines[newest][distances.argmin(axis=1)]
        nearest, gaps = np.where(shortest < gaps, ends, nearest), np.minimum(shortest, gaps)
        end = np.where(joined, np.inf, gaps).argmin()
        start, stop = ((int(point.real), int(point.imag)) for point in (nearest[end], points[end]))
        cv2.line(leaf, start, stop, [1], 1 + (max(leaf.shape) > 300))
        newest = owners[end]
