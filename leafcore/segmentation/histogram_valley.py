"""A threshold between the leaf's and the background's peaks (Nakul Dev, Vivek and Benaka Santhosh)."""

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.errors import NoPlantError
from leafcore.images.decoding import Picture
from leafcore.parts import Segmentation, Segmenter
from leafcore.segmentation.largest_object import holds_border, largest_object

_BINS = 20


class HistogramValley(Segmenter):
    """Split the grey levels at the lowest bin between the two highest peaks of their histogram.

    The side that holds most of the frame's border is the background.
    """

    def segment(self, picture: Picture) -> Segmentation:
        grey = cv2.cvtColor(picture.rgb, cv2.COLOR_RGB2GRAY)
        counts = cv2.calcHist([grey], [0], None, [_BINS], [0, 256]).ravel()
        dark = grey < int((valley(counts) + 0.5) * 256 / _BINS)
        return largest_object(~dark if holds_border(dark) else dark)


def valley(counts: Array) -> int:
    """The lowest of (bins,) counts between their two highest peaks; the middle one if several tie.

    >>> valley(np.array([1, 8, 3, 2, 9, 0]))
    3
    """
    padded = np.pad(counts, 1)
    peaks = np.flatnonzero((counts > padded[:-2]) & (counts >= padded[2:]))
    if len(peaks) < 2:
        raise NoPlantError("no leaf found: the grey levels have a single peak")
    first, last = sorted(peaks[np.argsort(counts[peaks], kind="stable")[-2:]])
    between = counts[first + 1 : last]
    lowest = np.flatnonzero(between == between.min())
    return int(first + 1 + lowest[len(lowest) // 2])
