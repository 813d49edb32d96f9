"""A plant as the search for its leaves sees it: how broad it is at each place, its colours and its edges."""

from dataclasses import dataclass

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.images.morphology import SQUARE

type Window = tuple[slice, slice]

LEAST_RADIUS, LEAST_AREA = 5, 500
"""In pixels: on a sheet, a blade that is 4 mm across and covers 1 cm²."""

# Hue tells leaves apart better than lightness, which also changes at veins and wrinkles.
_CHANNEL_WEIGHTS = np.array([1, 2, 2], np.float32)
_BLUR = 1.2


@dataclass(frozen=True, eq=False)
class Tissue:
    """Arrays over one frame. `depth` is the distance from the paper in pixels, and `lab` the CIELAB colour.

    `edges` is how fast that changes within the plant, and `grain` how much the lightness does
    from pixel to pixel.
    """

    plant: Mask
    depth: Array
    lab: Array
    edges: Array
    grain: Array

    def __getitem__(self, window: Window) -> Tissue:
        return Tissue(*(array[window] for array in vars(self).values()))


def survey_tissue(rgb: Array, plant: Mask) -> Tissue:
    """`rgb` is uint8."""
    lab = cv2.cvtColor(rgb * np.float32(1 / 255), cv2.COLOR_RGB2Lab)
    # The rim against the paper is no edge.
    inner = cv2.erode(plant.view(np.uint8), SQUARE).astype(np.float32)
    weights = cv2.GaussianBlur(inner, (0, 0), _BLUR)[..., None] + 1e-6
    smooth = cv2.GaussianBlur(lab * inner[..., None], (0, 0), _BLUR) / weights * _CHANNEL_WEIGHTS
    across, down = (cv2.Sobel(smooth, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    edges = np.sqrt(cv2.transform(across**2 + down**2, np.ones((1, 3), np.float32))) * plant
    grain = np.abs(cv2.Laplacian(lab[..., 0], -1))
    return Tissue(plant, depth_of(plant), lab, edges, grain)


def depth_of(mask: Mask) -> Array:
    """Each pixel's distance from the nearest one outside the mask."""
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)


def window_around(mask: Mask, margin: int) -> Window:
    """The box of a mask's pixels, and a margin as far as the frame goes."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    rows, columns = mask.shape
    return np.s_[
        max(0, y - margin) : min(rows, y + height + margin),
        max(0, x - margin) : min(columns, x + width + margin),
    ]


def within(outer: Window, inner: Window) -> Window:
    """A window of a window, as one of the frame."""
    top, left = outer[0].start, outer[1].start
    return np.s_[top + inner[0].start : top + inner[0].stop, left + inner[1].start : left + inner[1].stop]


def overlap(one: Window, other: Window) -> tuple[Window, Window] | None:
    """What two windows of a frame share, as a window of each."""
    top, left = (max(one[axis].start, other[axis].start) for axis in (0, 1))
    bottom, right = (min(one[axis].stop, other[axis].stop) for axis in (0, 1))

    def part_of(window: Window) -> Window:
        y, x = window[0].start, window[1].start
        return np.s_[top - y : bottom - y, left - x : right - x]

    return (part_of(one), part_of(other)) if top < bottom and left < right else None
