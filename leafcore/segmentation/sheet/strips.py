"""Making a blade whole where a mounting strip lies across it."""

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.images.morphology import SQUARE, square

# The network's log odds of a hidden blade.
_POSSIBLE = -3.0
# A share of the sheet's length.
_WIDEST_STRIP = 0.015
_NARROWEST = 3
# The share of a slit's edge that must lie on two parallel lines.
_STRAIGHT_SHARE = 0.7
_HEADINGS = np.exp(1j * np.linspace(0, np.pi, 120, endpoint=False))


def close_blades(found: Array, hidden: Array, side: int) -> Array:
    """Fill the slits of a 0/1 map that the log odds `hidden` point to. The sheet is `side` pixels long."""
    widest = round(_WIDEST_STRIP * side)
    suspected: Array = (hidden > _POSSIBLE).view(np.uint8)
    if widest <= _NARROWEST or not cv2.hasNonZero(suspected):
        return found
    blades = cv2.morphologyEx(found, cv2.MORPH_OPEN, square(widest / 2))
    gaps = cv2.subtract(cv2.morphologyEx(blades, cv2.MORPH_CLOSE, square(1.5 * widest)), found)
    suspected = cv2.dilate(suspected, square(widest / 2))
    gaps = cv2.min(gaps, cv2.dilate(suspected, square(widest / 2)))
    _, slits, boxes, _ = cv2.connectedComponentsWithStats(gaps, connectivity=4)
    whole = found.copy()
    for number, (x, y, width, height, _) in enumerate(boxes.tolist()):
        if number and max(width, height) >= widest:
            box = np.s_[max(0, y - widest) : y + height + widest, max(0, x - widest) : x + width + widest]
            strip = _strip_in((slits[box] == number).view(np.uint8), found[box], widest)
            if strip is not None and cv2.mean(suspected[box], strip)[0] > 0.4:
                whole[box] |= strip
    return whole


def _strip_in(slit: Array, found: Array, widest: int) -> Array | None:
    """The part of a slit between two straight, parallel edges of plant that end where it does, if any."""
    edge = np.argwhere(cv2.min(cv2.dilate(slit, SQUARE), found)) @ (1j, 1)
    if len(edge) < 2 * widest:
        return None
    heading, offset, width, length = _parallel_lines(edge, widest)
    if 2 * length < _STRAIGHT_SHARE * len(edge) or length < max(widest, 2 * width):
        return None
    rows, columns = np.indices(slit.shape)
    places = np.array(columns + 1j * rows) / heading - 1j * (offset + width / 2)
    strip: Array = slit & (np.abs(places.imag) < width / 2 + 2)
    along, sides = (
        places.real[strip > 0],
        np.sign(places.imag) * (np.abs(places.imag) < width / 2 + widest / 2),
    )
    # Beyond a gap between two blades, both go on beside it.
    for beyond in (along.min(initial=np.inf) - places.real, places.real - along.max(initial=-np.inf)):
        ahead = (found > 0) & (np.abs(beyond - 0.8 * widest) < 1)
        if {-1, 1} <= set(sides[ahead].tolist()) and np.abs(places.imag[ahead]).min() > 1:
            return None
    return strip


def _parallel_lines(points: Array, widest: int) -> tuple[complex, int, int, float]:
    """A Hough transform: their heading, the first's offset, their distance, and the points on the shorter."""
    offsets = np.rint((points / _HEADINGS[:, None]).imag).astype(int)
    lowest = int(offsets.min())
    size = int(offsets.max()) - lowest + 1
    votes: Array = np.array(
        [np.bincount(row, minlength=size + widest + 1) for row in offsets - lowest], np.float32
    )
    votes = cv2.boxFilter(votes, -1, (3, 1), normalize=False, borderType=cv2.BORDER_CONSTANT)
    widths = range(_NARROWEST, widest + 2)
    pairs = np.array([np.minimum(votes[:, :size], votes[:, width : width + size]) for width in widths])
    width, heading, first = map(int, np.unravel_index(pairs.argmax(), pairs.shape))
    return complex(_HEADINGS[heading]), lowest + first, widths[width], float(pairs.max())
