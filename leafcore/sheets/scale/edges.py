"""Strips that may hold a ruler. A ruler has a long straight edge, or a line that its ticks stand on."""

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.images.morphology import halved_to, to_complex
from leafcore.images.strips import Strip

_LINES_SIDE = 620
# As shares of the frame's longer side.
_SHORTEST_LINE, _HALF_WIDTH, _OVERHANG = 0.04, 0.03, 0.08
_MOST_STRIPS = 80


def strips_along_lines(grey: Array) -> list[Strip]:
    """One beside each long straight edge, the likeliest first. Neighbouring edges share a strip."""
    side = max(grey.shape)
    half, overhang = _HALF_WIDTH * side, _OVERHANG * side
    edges, strips = _straight_edges(grey), list[Strip]()
    while len(edges) and len(strips) < _MOST_STRIPS:
        start, end = edges[0].tolist()
        along, length = (end - start) / abs(end - start), abs(end - start)
        own = (edges - start) / along
        # Parallel to within about a pixel of the frame in which the edges were found.
        shared = (np.abs(own[:, 1].imag - own[:, 0].imag) < side / _LINES_SIDE) & (
            np.abs(own[:, 0].imag) < half / 2
        )
        shared &= (own.real.max(axis=1) > -2 * overhang) & (own.real.min(axis=1) < length + 2 * overhang)
        first, last = own[shared].real.min() - overhang, own[shared].real.max() + overhang
        strips.append(Strip(start + complex(first, -half) * along, along, last - first, 2 * half))
        edges = edges[~shared]
    return strips


def _straight_edges(grey: Array) -> Array:
    """(edges, 2): the places of their ends. The longest and straightest come first, and stalks late."""
    shrink = min(1.0, _LINES_SIDE / max(grey.shape))
    small, _ = halved_to(grey, 2 * _LINES_SIDE)
    size = [max(1, round(shrink * side)) for side in grey.shape[::-1]]
    small = cv2.resize(small, size, interpolation=cv2.INTER_LINEAR)
    found, widths, *_ = cv2.createLineSegmentDetector(cv2.LSD_REFINE_NONE).detect(small)
    if found is None:
        return np.empty((0, 2), complex)
    ends = (to_complex(found).reshape(-1, 2) + (0.5 + 0.5j)) / shrink - (0.5 + 0.5j)
    lengths = np.abs(ends[:, 1] - ends[:, 0])
    order = np.argsort(-lengths / np.ravel(widths))
    edges: Array = ends[order[lengths[order] > _SHORTEST_LINE * max(grey.shape)]]
    return edges
