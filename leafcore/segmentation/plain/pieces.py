"""From the pixels that are not paper to one leaf."""

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.images.morphology import SQUARE, components, to_complex

# Shares of the largest piece's area.
SIZEABLE = 0.08
_DUST = 0.003
_PINHOLE = 0.0002
_MOST_PIECES = 60
# Shares of the view's longer side.
_WIDEST_BREAK = 0.035
_LONGEST_STALK = 0.14
# A gap is real if this much of it shows paper.
PAPER_SHARE = 0.25


def join_pieces(found: Array, paperlike: Mask, faint: Mask) -> tuple[Mask, int]:
    """The largest piece of a 0/1 map with those close to it, and the number of sizeable pieces left out.

    A pale stalk can break a compound leaf apart, so close pieces are joined by a line, and further ones too
    if something `faint` runs between them. A hole stays open if it is `paperlike`; others are highlights.
    """
    contours, hierarchy = cv2.findContours(found, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    leaf = np.zeros_like(found)
    if not contours:
        return leaf.view(np.bool_), 0
    parents = hierarchy[0, :, 3]
    areas = np.array([cv2.contourArea(contour) + len(contour) / 2 for contour in contours])
    largest = int(np.where(parents < 0, areas, -1).argmax())
    areas /= areas[largest]
    others = [int(piece) for piece in np.argsort(-areas) if parents[piece] < 0 and piece != largest]
    apart = [piece for piece in others[:_MOST_PIECES] if areas[piece] > _DUST]
    kept, bridges = [largest], []
    if apart:
        _, linked = components(cv2.dilate(cv2.max(found, faint.view(np.uint8)), SQUARE, iterations=2))
    for piece in kept:
        cv2.drawContours(leaf, [contours[piece]], 0, [1], cv2.FILLED)
        bridges += [
            (*way, other) for other in apart if (way := _bridge(contours[piece], contours[other], linked))
        ]
        if bridges := [bridge for bridge in bridges if bridge[-1] in apart]:
            _, start, end, nearest = min(bridges)
            cv2.line(leaf, start, end, [1], 2)
            apart.remove(nearest)
            kept.append(nearest)
    for hole in (hole for hole in np.flatnonzero(areas > _PINHOLE).tolist() if parents[hole] in kept):
        x, y, width, height = cv2.boundingRect(contours[hole])
        box = np.s_[y : y + height, x : x + width]
        filled = cv2.drawContours(np.zeros_like(found[box]), [contours[hole] - (x, y)], 0, [1], cv2.FILLED)
        gap = filled > found[box]
        if np.count_nonzero(paperlike[box][gap]) > PAPER_SHARE * np.count_nonzero(gap):
            leaf[box][gap] = 0
    return leaf.view(np.bool_), int((areas[apart] > SIZEABLE).sum())


def count_objects(mask: Mask) -> int:
    """The number of sizeable pieces."""
    areas = cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    return int((areas > SIZEABLE * areas.max(initial=0)).sum())


def _bridge(first: Array, second: Array, linked: Array) -> tuple[float, list[int], list[int]] | None:
    """The gap between two contours and its ends, or None if they are not of one leaf."""
    stalked = linked[tuple(first[0, 0, ::-1])] == linked[tuple(second[0, 0, ::-1])]
    reach = (_LONGEST_STALK if stalked else _WIDEST_BREAK) * max(linked.shape)
    first, second = (contour[:: 1 + len(contour) // 300, 0] for contour in (first, second))
    if (first.min(0) - second.max(0) > reach).any() or (second.min(0) - first.max(0) > reach).any():
        return None
    distances = np.abs(to_complex(first)[:, None] - to_complex(second))
    start, end = np.unravel_index(distances.argmin(), distances.shape)
    gap = float(distances[start, end])
    return (gap, first[start].tolist(), second[end].tolist()) if gap <= reach else None
