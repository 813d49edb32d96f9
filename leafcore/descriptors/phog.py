"""The pyramid histogram of oriented gradients (Bosch et al. 2007), sized as in Ariyapadath (2021)."""

from itertools import product

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.parts import Descriptor
from leafcore.specimen import Specimen

_BINS = 8
_SIDES = (1, 2, 4, 8)
# Canny's settings are the defaults of MATLAB, in which the paper's method was written.
_SIGMA = 2**0.5
_SHARE_NOT_EDGES = 0.7
_THRESHOLD_STEPS = 64
_LOW_OVER_HIGH = 0.4
_FIXED_POINT = 16  # cv2.Canny takes 16-bit gradients; this keeps their fractions.


class PHOG(Descriptor):
    """Directions of the view's Canny edges, weighted by strength, on grids of 1, 4, 16 and 64 cells."""

    def columns(self) -> dict[str, str]:
        return {
            f"l{level}_y{y}_x{x}_b{b}": f"edges with a gradient from {22.5 * b}° in cell {y}, {x} of {side}²"
            for level, side in enumerate(_SIDES)
            for y, x, b in product(range(side), range(side), range(_BINS))
        }

    def describe(self, specimen: Specimen) -> Array:
        edges = canny(specimen.grey)
        height, width = edges.shape
        found = np.flatnonzero(edges)
        y, x = np.divmod(found, width)
        across, down = (
            cv2.Sobel(specimen.grey, cv2.CV_32F, dx, 1 - dx, ksize=1).take(found) for dx in (1, 0)
        )
        # Multiples of 45° are common and lie on the edges of bins; the nudge keeps rounding from deciding.
        bins = (np.arctan2(down, across) * (_BINS / np.pi) + (_BINS + 1e-4)).astype(int) % _BINS
        finest = _SIDES[-1]
        cell = y * finest // height * finest + x * finest // width
        cells = np.bincount(cell * _BINS + bins, np.sqrt(across**2 + down**2), finest**2 * _BINS)
        levels = [cells.reshape(s, finest // s, s, finest // s, _BINS).sum(axis=(1, 3)) for s in _SIDES]
        pyramid: Array = np.concatenate(levels, axis=None)
        return pyramid / (pyramid.sum() or 1)


def canny(grey: Array) -> Mask:
    """Boolean edges of a (height, width) uint8 image."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (9, 9), _SIGMA)
    across, down = (cv2.Sobel(smooth, cv2.CV_32F, dx, 1 - dx, scale=_FIXED_POINT) for dx in (1, 0))
    strength = cv2.magnitude(across, down)
    top = float(strength.max()) + 1
    counts = cv2.calcHist([strength], [0], None, [_THRESHOLD_STEPS], [0, top]).cumsum()
    high = float(np.searchsorted(counts, _SHARE_NOT_EDGES * grey.size) + 1) * top / _THRESHOLD_STEPS
    fixed_across, fixed_down = across.astype(np.int16), down.astype(np.int16)
    return cv2.Canny(fixed_across, fixed_down, _LOW_OVER_HIGH * high, high, L2gradient=True) > 0
