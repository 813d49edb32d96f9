"""From the pixels that are not paper to one leaf."""

from collections.abc import Sequence

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.morphology import to_complex

# Shares of the largest piece's area.
SIZEABLE = 0.08
_DUST = 0.003
_PINHOLE = 0.0002
# Shares of the view's longer side.
_WIDEST_BREAK = 0.035
_LONGEST_STALK = 0.14
# A gap is real if this much of it shows paper.
PAPER_SHARE = 0.25


def assemble(found: Array, paperlike: Mask, bare: Mask) -> tuple[Mask, int]:
    """The largest piece of a 0/1 map with those close to it, and the number of sizeable pieces left out.

    A pale stalk can break a compound leaf apart, so close pieces are joined by a line, and further ones
    too if it crosses no `bare` paper. A hole stays open if it is `paperlike`; others are highlights or pale
    patches.
    """
    contours, hierarchy = cv2.findContours(found, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    leaf = np.zeros_like(found)
    if not contours:
        return leaf.view(np.bool_), 0
    parents = hierarchy[0, :, 3]
    areas = np.array([cv2.contourArea(contour) + len(contour) / 2 for contour in contours])
    largest = int(np.where(parents < 0, areas, -1).argmax())
    areas /= areas[largest]
    kept = [largest]
    apart = [int(piece) for piece in np.flatnonzero((parents < 0) & (areas > _DUST)) if piece != largest]
    for piece in kept:
        cv2.drawContours(leaf, [contours[piece]], 0, [1], cv2.FILLED)
        for other in apart.copy():
            if bridge := _bridge(contours[piece], contours[other], bare):
                cv2.line(leaf, bridge[0], bridge[1], [1], 2)
                apart.remove(other)
                kept.append(other)
    for hole in np.flatnonzero(np.isin(parents, kept) & (areas > _PINHOLE)):
        x, y, width, height = cv2.boundingRect(contours[hole])
        box = np.s_[y : y + height, x : x + width]
        filled = cv2.drawContours(np.zeros_like(found[box]), [contours[hole] - (x, y)], 0, [1], cv2.FILLED)
        gap = filled > found[box]
        if np.count_nonzero(paperlike[box][gap]) > PAPER_SHARE * np.count_nonzero(gap):
            leaf[box][gap] = 0
    return leaf.view(np.bool_), int((areas[apart] > SIZEABLE).sum())


def _bridge(first: Array, second: Array, bare: Mask) -> Sequence[Sequence[int]]:
    """The nearest two points of two contours, or nothing if they are not of one leaf."""
    reach = _LONGEST_STALK * max(bare.shape)
    first, second = (contour[:: 1 + len(contour) // 300, 0] for contour in (first, second))
    if (first.min(0) - second.max(0) > reach).any() or (second.min(0) - first.max(0) > reach).any():
        return ()
    distances = np.abs(to_complex(first)[:, None] - to_complex(second))
    start, end = np.unravel_index(distances.argmin(), distances.shape)
    gap = distances[start, end]
    x, y = np.linspace(first[start], second[end], 16).round().astype(int).T
    joined = gap <= _WIDEST_BREAK * max(bare.shape) or (gap <= reach and bare[y, x].mean() < PAPER_SHARE)
    return (first[start].tolist(), second[end].tolist()) if joined else ()
