"""Histograms of oriented gradients (Dalal and Triggs 2005), sized as in Ariyapadath (2021)."""

from itertools import product

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.parts import Descriptor
from leafcore.specimen import Specimen

_CELL, _ROWS, _COLUMNS, _BINS = 8, 16, 8, 9
_CLIP = 0.2


class HOG(Descriptor):
    """Gradient directions in 8×8 cells of the view at 64×128, normalised (L2-Hys) in blocks of 2×2 cells."""

    def columns(self) -> dict[str, str]:
        return {
            f"y{y}_x{x}_c{cell}_b{b}": f"gradient at {20 * b}–{20 * b + 20}° in cell {cell} of block {y}, {x}"
            for y, x, cell, b in product(range(_ROWS - 1), range(_COLUMNS - 1), range(4), range(_BINS))
        }

    def describe(self, specimen: Specimen) -> Array:
        size = _COLUMNS * _CELL, _ROWS * _CELL
        grey = cv2.resize(specimen.grey, size, interpolation=cv2.INTER_AREA)
        across, down = (cv2.Sobel(grey, cv2.CV_64F, dx, 1 - dx, ksize=1) for dx in (1, 0))
        bins = (np.arctan2(down, across) * (_BINS / np.pi) + _BINS).astype(int) % _BINS
        cell = (np.arange(size[1]) // _CELL * _COLUMNS)[:, None] + np.arange(size[0]) // _CELL
        strength = cv2.magnitude(across, down)
        sums = np.bincount((cell * _BINS + bins).ravel(), strength.ravel(), _ROWS * _COLUMNS * _BINS)
        cells = sums.reshape(_ROWS, _COLUMNS, _BINS)
        blocks = np.dstack([cells[:-1, :-1], cells[:-1, 1:], cells[1:, :-1], cells[1:, 1:]])
        return _unit(np.minimum(_unit(blocks), _CLIP)).ravel()


def _unit(blocks: Array) -> Array:
    scaled: Array = blocks / np.sqrt((blocks**2).sum(axis=-1, keepdims=True) + 1e-10)
    return scaled
