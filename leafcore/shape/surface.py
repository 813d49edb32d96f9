"""The blade's pixels, laid along the x axis at a standard size, with nothing of the background."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.images.morphology import SQUARE, halve
from leafcore.shape.outline import Outline, as_pairs

LEVELS = 4

# The square root of the blade's area, and the most that its length may be, in pixels.
_SIZE = 160
_LONGEST = 512
# Variance of the blur, in square pixels of the result, that any reduction leaves.
_BLUR = 0.25
_BLOCK = 2**LEVELS
_SAMPLES = 3000
_RING = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])
_NEIGHBOURS = np.vstack([(0, 0), _RING, _RING * np.tile([3, 2], 4)[:, None]])
_SOBEL = np.array(
    [
        (2, 1, 0, -1, -2, -1, 0, 1),
        (0, 1, 2, 1, 0, -1, -2, -1),
        (0, 2, 0, 2, 0, 2, 0, 2),
        (4, 0, -4, 0, 4, 0, -4, 0),
        (0, 2, 0, -2, 0, 2, 0, -2),
    ],
    np.float32,
)
# A blade whose log brightness strays less than this is a flat colour, and what texture it has is rounding.
_SILHOUETTE = 0.003
# Keeps the noise of dark pixels small on the log scale.
DARK = 0.04


@dataclass(frozen=True, eq=False)
class Samples:
    """Log brightness at points spread over the blade. All are float32 and end in (LEVELS, points).

    `near` and `far` start with the 8 neighbours at 1 and at 3 pixels, clockwise from the right.
    `offset` is the signed distance from the midline.
    """

    centre: Array
    near: Array
    far: Array
    offset: Array

    @cached_property
    def derivatives(self) -> Array:
        """The gradient's x and y, the Hessian's trace, and its rest as x and y at twice its heading."""
        steps = (self.near - self.centre).reshape(8, -1)
        derivatives: Array = (_SOBEL @ steps).reshape(-1, *self.centre.shape)
        return derivatives

    @cached_property
    def strengths(self) -> Array:
        """Of edges and of lines: the lengths of the gradient and of the Hessian's rest."""
        squares = np.square(self.derivatives)
        strengths: Array = np.sqrt(squares[::3] + squares[1::3])
        return strengths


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
    def levels(self) -> list[tuple[Array, Array]]:
        """Log brightness and a 0/1 map of the blade, `LEVELS` times, each half the size of the one before."""
        grey = cv2.cvtColor(self.rgba, cv2.COLOR_RGBA2GRAY)
        pyramid: list[tuple[Array, Array]] = [(grey.astype(np.float32), self.cover.astype(np.float32))]
        for _ in range(LEVELS):
            pyramid.append((cv2.pyrDown(pyramid[-1][0]), cv2.pyrDown(pyramid[-1][1])))
        light, cover = pyramid.pop()
        brightness = (light + 4 * light.sum() / (cover.sum() + 1e-3)) / (cover + 4)
        levels = []
        for light, cover in reversed(pyramid):
            # Where there is no leaf the coarser level shows through, so that the edge is no step.
            brightness = cv2.scaleAdd(cv2.pyrUp(brightness), 4, light) / (cover + 4)
            inside = (cover >= min(200, 0.7 * cover.max())).view(np.uint8)
            levels.append((np.log(brightness + DARK), inside))
        finest, inside = levels[-1]
        usual = cv2.mean(finest, inside)[0]
        if cv2.mean(np.abs(finest - usual), inside)[0] < _SILHOUETTE:
            levels = [(np.zeros_like(light), inside) for light, inside in levels]
        return levels[::-1]

    @cached_property
    def samples(self) -> Samples:
        values = np.empty((len(_NEIGHBOURS), LEVELS, _SAMPLES), np.float32)
        offset = np.empty((LEVELS, _SAMPLES), np.float32)
        for depth, (light, inside) in enumerate(self.levels):
            padded = cv2.copyMakeBorder(light, 3, 3, 3, 3, cv2.BORDER_REPLICATE)
            inside = cv2.copyMakeBorder(inside, 3, 3, 3, 3, cv2.BORDER_CONSTANT)
            positions, width = np.flatnonzero(inside.view(np.bool_)), padded.shape[1]
            positions = positions[np.arange(_SAMPLES) * len(positions) // _SAMPLES]
            values[:, depth] = padded.take((_NEIGHBOURS @ (1, width))[:, None] + positions, mode="clip")
            offset[depth] = positions // width - 3 - self.origin.imag / 2**depth
        return Samples(values[0], values[1:9], values[9:], offset)


def lay_out(rgb: Array, mask: Mask, outline: Outline) -> Surface:
    """Cut the blade out of (height, width, 3) uint8 `rgb`, and turn and scale it to the standard pose."""
    pairs = as_pairs(outline.blade).T.copy()
    low, high = pairs.min(axis=1), pairs.max(axis=1)
    scale = min(_SIZE, _LONGEST / float((high - low).max()))
    # The centroid falls on a pixel of every level, so that it matters not which end comes first.
    before = np.ceil((2 - low * scale) / (_BLOCK / 2)) * (_BLOCK / 2)
    width, height = (np.ceil((before + high * scale + 3) / _BLOCK) * _BLOCK).astype(int)
    origin, turn, centre = complex(*before), scale / outline.unit, outline.centre

    # Edge pixels hold some of the background's colour. A needle has hardly any others.
    solid = mask.view(np.uint8)
    core = cv2.erode(solid, SQUARE, borderType=cv2.BORDER_CONSTANT, borderValue=[0])
    thickness = cv2.countNonZero(core) / cv2.countNonZero(solid)
    kept, blur = core if thickness > 0.2 else solid, _BLUR / abs(turn) ** 2
    if abs(turn) < 0.52 and thickness > 0.8:
        rgb, kept = halve(rgb), (halve(core * np.uint8(4)) == 4).view(np.uint8)
        turn, centre, blur = 2 * turn, (centre - 0.5 - 0.5j) / 2, (blur - 1 / 4) / 4
    rgba = cv2.copyTo(cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA), kept)
    # The interpolation adds a variance of a sixth.
    if (sigma := max(0, blur - 1 / 6) ** 0.5) > 0.35:
        rgba = cv2.GaussianBlur(rgba, (2 * round(2 * sigma) + 1,) * 2, sigma, borderType=cv2.BORDER_CONSTANT)
    shift = origin - turn * centre
    matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
    return Surface(cv2.warpAffine(rgba, matrix, (width, height)), origin, scale)
