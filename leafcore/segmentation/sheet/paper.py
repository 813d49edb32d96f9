"""The mounting paper of a herbarium sheet: where it lies, and its colour under the light at each place."""

from dataclasses import dataclass

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.images.morphology import components

WHITE = 200
"""The value of bare paper in `Paper.relative`, which leaves room for labels that are brighter."""

_COARSE_SIDE = 256
_FLAT_STEP = 0.05
_SAME_PAPER = 0.08


@dataclass(frozen=True, eq=False)
class Paper:
    """`relative` is the image over the paper's colour, as uint8. `extent` is 255 within the sheet's edges."""

    relative: Array
    extent: Array
    colour: Array

    @property
    def unit(self) -> float:
        """A thousandth of the image's longer side, in pixels."""
        return float(max(self.extent.shape)) / 1000


def find_paper(rgb: Array) -> Paper:
    """Take the largest bright, even region for paper, and carry its colour under all that lies on it."""
    size = rgb.shape[1::-1]
    coarse = rgb
    while max(coarse.shape) > 1.5 * _COARSE_SIDE and min(coarse.shape[:2]) > 1:
        coarse = cv2.resize(coarse, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    blue = np.ascontiguousarray(coarse[..., 2])
    step = cv2.morphologyEx(blue, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    flat = step <= _FLAT_STEP * blue + 2
    count, regions = components(flat.view(np.uint8), connectivity=4)
    # Cubed, so that a small sheet outweighs a large dark table, and paper a leaf that covers most of it.
    brightness = np.bincount(regions[flat], ((blue[flat] + 1.0) / 256) ** 3, count)
    bare = regions == brightness.argmax()
    colour = np.median(coarse[bare][::7], axis=0)

    # Stems cut the paper into cells; those of the same colour count too.
    pixels = coarse.astype(np.float32)
    guess = _spread(pixels, bare)
    bare |= flat & (_largest_channel(cv2.absdiff(pixels, guess)) < _SAME_PAPER * colour.max())
    field = np.clip(_spread(pixels, bare), 1, 255).round().astype(np.uint8)
    relative = cv2.divide(rgb, cv2.resize(field, size, interpolation=cv2.INTER_LINEAR), scale=WHITE)
    return Paper(relative, _extent(bare, size), colour)


def _largest_channel(image: Array) -> Array:
    largest: Array = np.maximum(np.maximum(image[..., 0], image[..., 1]), image[..., 2])
    return largest


def _spread(pixels: Array, known: Array) -> Array:
    """Smooth the known pixels and fill the gaps between them from ever coarser levels."""
    weight = known.astype(np.float32)
    levels = [cv2.pyrDown(cv2.merge([*(channel * weight for channel in cv2.split(pixels)), weight]))]
    while max(levels[-1].shape[:2]) > 1:
        levels.append(cv2.pyrDown(levels[-1]))
    filled: Array = levels.pop()
    for level in reversed(levels):
        filled = level + 0.1 * cv2.resize(filled, level.shape[1::-1])
    return cv2.resize(filled[..., :3] / filled[..., 3:], pixels.shape[1::-1])


def _extent(bare: Array, size: tuple[int, int]) -> Array:
    """The quadrilateral around the paper's sizeable cells, at full size."""
    contours, _ = cv2.findContours(bare.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = np.array([cv2.contourArea(contour) for contour in contours])
    cells = [contour for contour, area in zip(contours, areas, strict=True) if area >= 0.03 * areas.max()]
    hull = cv2.convexHull(np.concatenate(cells)).astype(np.float32)
    corners = cv2.approxPolyN(hull, 4) if len(hull) > 4 else hull
    outline = (corners.reshape(-1, 2) + 0.5) * size / bare.shape[::-1]
    return cv2.fillConvexPoly(np.zeros(size[::-1], np.uint8), outline.astype(np.int32), 255)
