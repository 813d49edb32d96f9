"""The easy case: one thing on clean paper, with no shadow, that is green or of one flat colour.

Scans and silhouettes are mostly such, and need no network.
"""

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.images.morphology import SQUARE, count_objects
from leafcore.segmentation.network import Window, window_over

_SIDE = 160
# Of 255: how far clean paper and a flat colour stray, and how far the thing must differ from the paper.
_CLEAN, _DISTINCT = 12, 50
# The share of pixels that may be exceptions.
_STRAY = 0.01
_SMALLEST_CORE = 100


def find_lone_leaf(rgb: Array) -> tuple[Window, Array] | None:
    """A window that holds it, and each pixel's uint8 difference from the paper there, or None."""
    small = cv2.resize(rgb, (_SIDE, _SIDE), interpolation=cv2.INTER_NEAREST_EXACT)
    rim = np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]])
    paper = _median(rim)
    difference = _difference(small, paper)
    marked, thing = (difference > _CLEAN).view(np.uint8), (difference > _DISTINCT).view(np.uint8)
    core = cv2.erode(thing, SQUARE).view(np.bool_)
    size = np.count_nonzero(core)
    # A shadow, a pale margin or dirt is marked, and lies away from what is distinct.
    faint = cv2.countNonZero(cv2.subtract(marked, cv2.dilate(thing, SQUARE)))
    if size < _SMALLEST_CORE or faint > _STRAY * size or count_objects(thing.view(np.bool_), _STRAY) > 1:
        return None
    colours = small[::2][core[::2]]
    red, green, blue = colours.T
    is_green = np.mean((green <= red) | (green <= blue)) < _STRAY
    if not is_green and np.mean(_difference(colours[None], _median(colours)) > _CLEAN) > _STRAY:
        return None
    window = window_over(marked, rgb.shape, margin=4)
    return window, _difference(rgb[window], paper)


def _median(colours: Array) -> list[int]:
    middle: list[int] = np.sort(colours[::5], axis=0)[len(colours) // 10].tolist()
    return middle


def _difference(rgb: Array, colour: list[int]) -> Array:
    plain = cv2.rectangle(np.empty(rgb.shape, np.uint8), (0, 0), rgb.shape[1::-1], colour, cv2.FILLED)
    return cv2.cvtColor(cv2.absdiff(rgb, plain), cv2.COLOR_RGB2GRAY)
