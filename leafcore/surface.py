"""The blade's pixels, laid along the x axis at a standard size, with nothing of the background."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.morphology import SQUARE
from leafcore.outline import Outline, as_pairs

LEVELS = 4

# The square root of the blade's area, and the most that its length may be, in pixels.
_SIZE = 160
_LONGEST = 512
_BLOCK = 2**LEVELS
_SAMPLES = 4000
# Keeps the noise of dark pixels small on the log scale.
DARK = 0.04


@dataclass(frozen=True, eq=False)
class Level:
    """`light` is float32 log brightness, continued smoothly beyond the 0/1 map `inside`.

    `midline` is the midline's row.
    """

    light: Array
    inside: Array
    midline: float

    @cached_property
    def samples(self) -> Array:
        """Flat positions of a few thousand pixels, spread evenly over the blade."""
        positions = np.flatnonzero(self.inside.view(np.bool_))
        return positions[:: max(1, len(positions) // _SAMPLES)]

    @cached_property
    def slope(self) -> Array:
        """The gradient at each sample, as x + iy."""
        return self._derivative(1, 0) + 1j * self._derivative(0, 1)

    @cached_property
    def bending(self) -> tuple[Array, Array]:
        """The Hessian at each sample: its trace, and the rest as a complex number at twice its heading."""
        along, across = self._derivative(2, 0), self._derivative(0, 2)
        return along + across, along - across + 2j * self._derivative(1, 1)

    def _derivative(self, x: int, y: int) -> Array:
        return cv2.Sobel(self.light, -1, x, y).take(self.samples)


@dataclass(frozen=True, eq=False)
class Surface:
    """`rgba` is uint8, multiplied by its alpha. The outline's point z lies at pixel `origin + z * scale`."""

    rgba: Array
    origin: complex
    scale: float

    @cached_property
    def cover(self) -> Array:
        """uint8 share of each pixel that is leaf."""
        return cv2.extractChannel(self.rgba, 3)

    @cached_property
    def levels(self) -> list[Level]:
        """`LEVELS` of them, each half the size of the one before."""
        grey = cv2.cvtColor(self.rgba, cv2.COLOR_RGBA2GRAY)
        pyramid = [(grey.astype(np.float32), self.cover.astype(np.float32))]
        for _ in range(LEVELS):
            pyramid.append((cv2.pyrDown(pyramid[-1][0]), cv2.pyrDown(pyramid[-1][1])))
        light, cover = pyramid.pop()
        brightness = (light + 4 * light.sum() / (cover.sum() + 1)) / (cover + 4)
        levels = []
        for depth, (light, cover) in reversed(list(enumerate(pyramid))):
            # Where there is no leaf the coarser level shows through, so that the edge is no step.
            brightness = cv2.scaleAdd(cv2.pyrUp(brightness), 4, light) / (cover + 4)
            inside = (cover >= min(200, 0.7 * cover.max())).view(np.uint8)
            levels.append(Level(np.log(brightness + DARK), inside, self.origin.imag / 2**depth))
        return levels[::-1]


def lay_out(rgb: Array, mask: Mask, outline: Outline) -> Surface:
    pairs = as_pairs(outline.blade).T.copy()
    low, extent = complex(*pairs.min(axis=1)), complex(*np.ptp(pairs, axis=1))
    scale = min(_SIZE, _LONGEST / max(extent.real, extent.imag))
    width, height = (int(side * scale / _BLOCK + 1.5) * _BLOCK for side in (extent.real, extent.imag))
    origin = complex(width - 1, height - 1) / 2 - (low + extent / 2) * scale
    turn = scale / outline.unit
    shift = origin - turn * outline.centre

    # Edge pixels hold some of the background's colour. A needle has hardly any others.
    solid = mask.view(np.uint8)
    core = cv2.erode(solid, SQUARE, borderType=cv2.BORDER_CONSTANT, borderValue=[0])
    kept = core if cv2.countNonZero(core) > 0.2 * cv2.countNonZero(solid) else solid
    rgba = cv2.copyTo(cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA), kept)
    if abs(turn) < 0.9:
        blur = 0.5 * (abs(turn) ** -2 - 0.7) ** 0.5
        rgba = cv2.GaussianBlur(rgba, (2 * round(2 * blur) + 1,) * 2, blur, borderType=cv2.BORDER_CONSTANT)
    matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
    return Surface(cv2.warpAffine(rgba, matrix, (width, height)), origin, scale)
