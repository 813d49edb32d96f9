"""Local binary patterns on the 3×3 neighbourhood (Ariyapadath 2021, equations 4 and 5)."""

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.descriptors.histograms import histogram
from leafcore.parts import Descriptor
from leafcore.specimen import Specimen

_CLOCKWISE = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))


class LBP(Descriptor):
    """Share of the mask's pixels with each of the 256 local binary patterns."""

    def columns(self) -> dict[str, str]:
        return {
            f"{code:03}": f"share of pattern {code:08b}; the last bit is the upper left neighbour"
            for code in range(256)
        }

    def describe(self, specimen: Specimen) -> Array:
        return histogram(binary_patterns(specimen.grey), specimen.mask)


def binary_patterns(grey: Array) -> Array:
    """(height, width) uint8 codes of a uint8 image, whose edge pixels repeat outwards.

    Bit p is set where neighbour p, clockwise from the upper left, is at least as light as the pixel.

    >>> format(binary_patterns(np.uint8([[9, 9, 0], [0, 5, 0], [0, 0, 0]]))[1, 1], "08b")
    '00000011'
    """
    height, width = grey.shape
    padded = cv2.copyMakeBorder(grey, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    codes = np.zeros_like(grey)
    for y, x in reversed(_CLOCKWISE):
        codes += codes
        codes += (padded[y : y + height, x : x + width] >= grey).view(np.uint8)
    return codes
