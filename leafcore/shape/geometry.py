"""Sizes of a mask in pixels, and the ratios between them."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.images.morphology import to_complex
from leafcore.shape.outline import as_pairs, smoothed
from leafcore.shape.region import Region

# Evens out the pixel staircase, which would add up to 8% to a perimeter, and keeps teeth of a few pixels.
_SMOOTHING = 1.4
# On average, the centres of boundary pixels lie this far inside the true edge.
_INSET = 0.45
# Below this eccentricity, as on a disc or a square, noise decides where the major axis points.
_NO_MAJOR_AXIS = 0.2

RATIOS = {
    "elongation": "1 − width / length of the smallest bounding box",
    "rectangularity": "area / area of the smallest bounding box",
    "solidity": "area / area of the convex hull",
    "eccentricity": "eccentricity of the ellipse with the same second moments",
    "compactness": "4π × area / perimeter²",
    "roundness": "4π × area / perimeter² of the convex hull",
    "convexity": "perimeter of the convex hull / perimeter",
    "sphericity": "shortest / longest distance from the centroid to the outline",
}


@dataclass(frozen=True)
class Geometry:
    """Lengths are in pixels and areas in square pixels; all are positive.

    `length` and `width` are the extents along and across the major axis. `box_length` and `box_width` are the
    sides of the bounding box of least area, which can lie askew on a pointed leaf.
    """

    area: float
    perimeter: float
    length: float
    width: float
    box_length: float
    box_width: float
    convex_area: float
    convex_perimeter: float
    shortest_radius: float
    longest_radius: float
    eccentricity: float

    def ratios(self) -> dict[str, float]:
        """The eight `RATIOS` of Di Ruberto and Putzu (2014), each from 0 to 1."""
        ratios = {
            "elongation": 1 - self.box_width / self.box_length,
            "rectangularity": self.area / (self.box_length * self.box_width),
            "solidity": self.area / self.convex_area,
            "eccentricity": self.eccentricity,
            "compactness": 4 * math.pi * self.area / self.perimeter**2,
            "roundness": 4 * math.pi * self.area / self.convex_perimeter**2,
            "convexity": self.convex_perimeter / self.perimeter,
            "sphericity": self.shortest_radius / self.longest_radius,
        }
        return {name: min(1.0, ratio) for name, ratio in ratios.items()}


def measure_geometry(shape: Mask | Region) -> Geometry:
    """Measure a (height, width) boolean mask, or a region's, in pixels. Raises ImageError if it is empty.

    The area and the axes count every pixel of the mask; the rest follows the outline of its largest piece.

    >>> bar = measure_geometry(np.pad(np.ones((20, 80), bool), 5))
    >>> bar.area, round(bar.ratios()["elongation"], 2)
    (1600.0, 0.75)
    """
    if not isinstance(shape, Region):
        shape = Region(np.ascontiguousarray(shape, dtype=bool))
    outline = as_pairs(smoothed(to_complex(shape.contour), _SMOOTHING))
    hull = cv2.convexHull(outline)
    hull_perimeter = cv2.arcLength(hull, closed=True)
    # Sharp tips shrink under smoothing, so extents come from the pixels themselves.
    corners = cv2.convexHull(shape.contour)[:, 0]
    box_width, box_length = sorted(side + 0.5 for side in cv2.minAreaRect(corners)[1])
    eccentricity, axes = _inertia(shape.moments)
    width, length = sorted(np.ptp(corners @ axes, axis=0) + 0.5)
    if eccentricity < _NO_MAJOR_AXIS:
        width, length = box_width, box_length
    radii = np.hypot(*(shape.contour - shape.centroid).T)
    rim = 2 * math.pi * _INSET
    return Geometry(
        area=shape.moments["m00"],
        perimeter=cv2.arcLength(outline, closed=True) + rim,
        length=float(length),
        width=float(width),
        box_length=box_length,
        box_width=box_width,
        convex_area=cv2.contourArea(hull) + (hull_perimeter + rim / 2) * _INSET,
        convex_perimeter=hull_perimeter + rim,
        shortest_radius=float(radii.min()) + _INSET,
        longest_radius=float(radii.max()) + _INSET,
        eccentricity=eccentricity,
    )


def _inertia(moments: dict[str, float]) -> tuple[float, Array]:
    """Eccentricity, and the two principal axes as columns."""
    own = moments["m00"] / 12  # Each pixel is a unit square, not a point.
    (minor, major), axes = np.linalg.eigh(
        [[moments["mu20"] + own, moments["mu11"]], [moments["mu11"], moments["mu02"] + own]]
    )
    return math.sqrt(1 - minor / major), axes
