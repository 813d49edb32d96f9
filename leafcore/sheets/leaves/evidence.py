"""What speaks for a blade being one whole leaf."""

from dataclasses import dataclass

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.images.morphology import SQUARE, to_complex
from leafcore.shape.outline import as_pairs, smoothed

_POINTS = 96
_HEADINGS = np.exp(1j * np.pi * np.arange(60) / 60)


@dataclass(frozen=True)
class Evidence:
    """`midline` is the direction, as x + iy, about which the outline is most nearly its own mirror image."""

    area: int
    centre: complex
    midline: complex
    hidden: float
    asymmetry: float
    slenderness: float
    solidity: float
    straightness: float
    bite: float
    roughness: float
    holes: float
    mottling: float
    grain: float
    colour: Array


def weigh(blade: Mask, plant: Mask, lab: Array) -> Evidence:
    contour = max(cv2.findContours(blade.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)
    filled = cv2.drawContours(np.zeros(blade.shape, np.uint8), [contour], -1, [1], cv2.FILLED)
    area = cv2.countNonZero(filled)
    x, y = contour[:, 0].T
    beyond = np.pad(plant & (filled == 0), 1, constant_values=True)
    hidden = cv2.dilate(beyond.view(np.uint8), SQUARE)[y + 1, x + 1].mean()

    points = smoothed(to_complex(contour), 1.4)
    moments = cv2.moments(filled, True)
    centre = complex(moments["m10"], moments["m01"]) / area
    midline, asymmetry = _symmetry(filled, centre, moments)
    own = (points - centre) / midline
    hull = cv2.convexHull(as_pairs(points))
    size = area**0.5
    inner = cv2.erode(blade.view(np.uint8), SQUARE, iterations=2) > 0
    colours = lab[inner if inner.any() else blade]
    colour = np.median(colours, axis=0)
    departures = np.linalg.norm(colours - colour, axis=1)
    coarse = cv2.approxPolyDP(as_pairs(points), 0.03 * size, True)
    defects = depth_in_hull = np.array([cv2.pointPolygonTest(hull, (p.real, p.imag), True) for p in points[::3].tolist()])
    return Evidence(
        area, centre, midline, float(hidden), asymmetry, float(np.ptp(own.real) / (np.ptp(own.imag) + 1)),
        area / (cv2.contourArea(hull) + len(points) / 2), _straightness(points, size), float(defects.max() / size),
        cv2.arcLength(as_pairs(points), True) / cv2.arcLength(coarse, True), 1 - np.count_nonzero(blade) / area,
        float(np.quantile(departures, 0.75)), float(np.abs(cv2.Laplacian(lab[..., 0], -1, ksize=1))[inner].mean()) if inner.any() else 0, colour,
    )


def _symmetry(filled: Array, centre: complex, moments: dict[str, float]) -> tuple[complex, float]:
    """The midline, and the share of the blade that its mirror image does not cover."""
    step = max(1, int(moments["m00"] ** 0.5 / 24))
    points = np.argwhere(filled[::step, ::step]) @ (1j, 1) * step - centre
    mirrored = np.conj(points) * _HEADINGS[:, None] ** 2 + centre
    padded = np.pad(filled, 1)
    rows = np.rint(mirrored.imag + 1).astype(int).clip(0, len(padded) - 1)
    columns = np.rint(mirrored.real + 1).astype(int).clip(0, padded.shape[1] - 1)
    misses = 1 - padded[rows, columns].mean(axis=1)
    # A long blade has its midline along its length. Half of one is symmetric too, but across.
    stretch = complex(moments["mu20"] - moments["mu02"], 2 * moments["mu11"]) / (moments["mu20"] + moments["mu02"])
    across = (stretch / _HEADINGS**2).real < -0.3
    best = int(np.argmin(misses + across))
    return complex(_HEADINGS[best]), float(misses[best])


def _straightness(points: Array, size: float) -> float:
    """The longest straight side, as a share of the outline. Scissors and folds leave such."""
    corners = to_complex(cv2.approxPolyDP(as_pairs(points), max(1.2, 0.015 * size), True))
    sides = np.abs(corners - np.roll(corners, 1))
    return float(sides.max() / sides.sum())
