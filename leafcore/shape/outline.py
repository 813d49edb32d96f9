"""A leaf's outline and its blade's, free of where the leaf lies, how it is turned and how large it is."""

from dataclasses import dataclass

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.errors import NoPlantError
from leafcore.images.morphology import to_complex

POINTS = 1024
REACHES = (2, 4, 8, 16, 32, 64, 128, 256)

_SMALLEST_AREA = 16
# Share of the leaf's area.
_SMALLEST_GAP = 0.001
_SMOOTHING_REACH = 4
# The petiole is sought on a mask with this square root of area, where it is at most this half-width.
_SEARCH_SIZE = 80
_STALK_RADIUS = 3.7
_HEADINGS = np.exp(1j * np.pi * np.arange(180) / 180)
_HARMONICS = _HEADINGS ** (-2 * np.arange(1, 13)[:, None])


@dataclass(frozen=True, eq=False)
class Outline:
    """`whole` and `blade` are `POINTS` evenly spaced complex points, furthest first; `blade` has no petiole.

    The blade has its centroid at 0, an area of 1, and its midline on the real axis. Either end may be the
    tip: no rule tells them apart on every leaf. A point z lies at pixel `centre + z * unit`.
    """

    whole: Array
    blade: Array
    centre: complex
    unit: complex
    petiole: float


def trace(mask: Mask) -> Outline:
    """The outline of the largest piece of a mask. Raises ImageError if that is a mere speck."""
    area = cv2.countNonZero(mask.view(np.uint8))
    whole = _evenly_spaced(smoothed(_boundary(mask, area), sigma=1))
    kept = _without_petiole(whole, mask, area)
    blade = _evenly_spaced(kept)
    moments = cv2.moments(as_pairs(blade))
    if moments["m00"] < _SMALLEST_AREA:
        raise NoPlantError("no leaf found: the object is only a few pixels wide; use a larger image")
    centre, size = complex(moments["m10"], moments["m01"]) / moments["m00"], moments["m00"] ** 0.5
    petiole = (1 - len(kept) / POINTS) * perimeter(whole) / 2 / size
    stretch = complex(moments["mu20"] - moments["mu02"], 2 * moments["mu11"])
    foot = (kept[0] + kept[-1]) / 2 - centre
    unit = size * _midline(blade - centre, stretch / (moments["mu20"] + moments["mu02"]), foot, petiole)
    whole, blade = (((points - centre) / unit).astype(np.complex64) for points in (whole, blade))
    whole, blade = (np.roll(points, -np.abs(points).argmax()) for points in (whole, blade))
    return Outline(whole, blade, centre, unit, petiole)


def turning_angles(points: Array) -> Array:
    """(len(REACHES), POINTS) radians between the chords to and from each point. Convex is positive."""
    around = np.tile(points, 2)
    ahead = np.stack([around[reach : reach + POINTS] for reach in REACHES])
    behind = np.stack([around[POINTS - reach : -reach] for reach in REACHES])
    angles: Array = np.angle((points - behind) * np.conj(ahead - points))
    return angles


def perimeter(points: Array) -> float:
    """The length of a closed line of complex points.

    >>> perimeter(np.array([0, 3, 3 + 4j]))
    12.0
    """
    return cv2.arcLength(as_pairs(points), closed=True)


def as_pairs(points: Array) -> Array:
    """Complex points as OpenCV's x and y pairs."""
    return points.astype(np.complex64).view(np.float32).reshape(-1, 2)


def _boundary(mask: Mask, area: int) -> Array:
    """Leaflets that happen to touch enclose a gap. The boundary goes in and round it, as if they did not."""
    contours, hierarchy = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    areas = np.array([cv2.contourArea(contour) for contour in contours])
    largest = int(areas.argmax())
    points = to_complex(contours[largest])
    for gap in np.flatnonzero((hierarchy[0, :, 3] == largest) & (areas > _SMALLEST_GAP * area)).tolist():
        ring = to_complex(contours[gap])
        distances = np.abs(points[::4, None] - ring[::4])
        outer, inner = (4 * index for index in divmod(int(distances.argmin()), distances.shape[1]))
        way_in = np.linspace(points[outer], ring[inner], int(distances.min()) + 1)
        points = np.concatenate([points[:outer], way_in, np.roll(ring, -inner), way_in[::-1], points[outer:]])
    return points


def smoothed(points: Array, sigma: float) -> Array:
    """A closed line of complex points, blurred along its length by a Gaussian of `sigma` points."""
    kernel = cv2.getGaussianKernel(2 * _SMOOTHING_REACH + 1, sigma).ravel()
    wrapped = points.take(np.arange(-_SMOOTHING_REACH, len(points) + _SMOOTHING_REACH), mode="wrap")
    return np.convolve(wrapped, kernel, "valid")


def _evenly_spaced(points: Array) -> Array:
    closed = np.append(points, points[0])
    travelled = np.append(0, np.abs(np.diff(closed)).cumsum())
    spaced: Array = np.interp(np.arange(POINTS) * (travelled[-1] / POINTS), travelled, closed)
    return spaced


def _without_petiole(whole: Array, mask: Mask, area: int) -> Array:
    """The points that are left without the one thin part that reaches furthest from the body."""
    scale = min(1.0, _SEARCH_SIZE / area**0.5)
    edge = int(2 / scale)
    framed = cv2.copyMakeBorder(mask.view(np.uint8), edge, edge, edge, edge, cv2.BORDER_CONSTANT)
    depth = cv2.distanceTransform(cv2.resize(framed, None, fx=scale, fy=scale), cv2.DIST_L2, 5)
    radius = min(0.3 * depth.max(), _STALK_RADIUS * scale * area**0.5 / _SEARCH_SIZE)
    from_body = cv2.distanceTransform((depth <= radius).view(np.uint8), cv2.DIST_L2, 5)
    x, y = ((as_pairs(whole) + edge + 0.5) * scale).astype(int).T
    distances = from_body[y, x]
    end = distances.argmax()
    on_body = np.flatnonzero(np.roll(distances, -end) <= 1.5 * radius + 1)
    return np.roll(whole, -end)[on_body[0] : on_body[-1] + 1] if len(on_body) > POINTS // 10 else whole


def _midline(blade: Array, stretch: complex, foot: complex, petiole: float) -> complex:
    """The heading about which the blade is most nearly symmetric, is longest, and meets its petiole."""
    points = blade[::4]
    radii = np.abs(points) + 1e-9
    swept = np.angle(np.roll(points, -1) * np.conj(np.roll(points, 1)))
    harmonics = np.tile(points / radii, (len(_HARMONICS), 1)).cumprod(axis=0) @ (radii**3 * swept)
    symmetry = (harmonics**2 @ _HARMONICS).real / (np.square(np.abs(harmonics)).sum() + 1e-9)
    length = (stretch * _HARMONICS[0]).real
    stalk = min(1, 4 * petiole) * np.exp(4 * ((np.exp(2j * np.angle(foot)) * _HARMONICS[0]).real - 1))
    return complex(_HEADINGS[(symmetry + 1.5 * length + 0.7 * stalk).argmax()])
