"""Where the paper lies in a photograph, and what colour it has under the leaf."""

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.images.morphology import SQUARE, rim_of, strongest_channel
from leafcore.segmentation.plain.contrast import Contrast

_EVEN_STEP = 12
_SAME_COLOUR = 22
_OTHER_COLOUR = 25
_SMALLEST_SHEET = 0.12
_FIT_STRIDE = 4


def find_paper_area(thumbnail: Array) -> Array:
    """A 0/1 map of the smallest even, straight-sided area that holds an object, or else of the whole frame.

    This leaves out padding and the table. `thumbnail` is on the log scale.
    """
    step = strongest_channel(cv2.morphologyEx(thumbnail, cv2.MORPH_GRADIENT, SQUARE))
    samples = np.sort(step[::4, ::4], axis=None)
    even = step <= max(_EVEN_STEP, 2.5 * samples[len(samples) // 4])
    _, labels, stats, _ = cv2.connectedComponentsWithStats(even.view(np.uint8), connectivity=4)
    areas = stats[:, cv2.CC_STAT_AREA]
    large = [label for label in np.argsort(-areas)[:8] if label and areas[label] > 0.01 * even.size]
    regions = [(labels == label).view(np.uint8) for label in large]
    colours = [np.array(cv2.mean(thumbnail, region)[:3]) for region in regions]
    sheets = [np.ones(even.shape, np.uint8)]
    for region, colour in zip(regions[:4], colours, strict=False):
        # A leaf that reaches across the paper cuts it into regions of one colour.
        alike = [
            other
            for other, shade in zip(regions, colours, strict=True)
            if np.abs(shade - colour).max() < _SAME_COLOUR
        ]
        for candidate in [region] if len(alike) == 1 else [region, np.maximum.reduce(alike)]:
            hull = _straight_hull(candidate)
            if hull is not None and _holds_object(hull, candidate, thumbnail, colour):
                sheets.append(hull)
    return min(sheets, key=cv2.countNonZero)


def fit_paper(thumbnail: Array, sheet: Array) -> Array:
    """The paper's colour at every pixel: a quadratic surface, grown from the usual colour of its rim."""
    height, width = sheet.shape
    size = -(-width // _FIT_STRIDE), -(-height // _FIT_STRIDE)
    colours = cv2.resize(thumbnail, size, interpolation=cv2.INTER_NEAREST_EXACT)
    on_sheet = cv2.resize(sheet, size, interpolation=cv2.INTER_NEAREST_EXACT)
    rim = rim_of(on_sheet)
    y, x = np.indices(on_sheet.shape).reshape(2, -1) * 2 / np.array(on_sheet.shape)[:, None] - 1
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y])
    stiffness = np.diag([1e-3, 1, 1, 2, 2, 2])
    usual = np.median(colours[rim], axis=0)
    deviations = colours.reshape(-1, 3) - usual
    surface = np.full_like(colours, usual)
    for _ in range(3):
        misfit = Contrast.between(colours, surface).plain()
        trust = np.maximum(1 - (misfit / (6 + 4 * np.median(misfit[rim]))) ** 2, 0) ** 2 * on_sheet
        weighted = terms * trust.ravel()
        fitted = terms.T @ np.linalg.solve(weighted @ terms.T + stiffness, weighted @ deviations)
        surface = (fitted + usual + 0.5).clip(0, 255).astype(np.uint8).reshape(colours.shape)
    return cv2.resize(surface, (width, height))


def _straight_hull(region: Array) -> Array | None:
    """The region's convex hull, if that is a polygon of a few sides along which the region runs."""
    contours, _ = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    points = cv2.convexHull(np.concatenate(contours))
    height, width = region.shape
    if not _SMALLEST_SHEET * region.size < cv2.contourArea(points) < (height - 1) * (width - 1):
        return None
    corners = cv2.approxPolyDP(points, 1.5, closed=True)[:, 0]
    sides = np.sort(np.hypot(*(corners - np.roll(corners, 1, axis=0)).T))
    four_sided = sides[-4:].sum() > 0.85 * sides.sum()
    cut_by_frame = ((corners < 2) | (corners > (width - 3, height - 3))).any(axis=1).all()
    if len(corners) > 9 or not (four_sided or cut_by_frame):
        return None
    hull = cv2.fillConvexPoly(np.zeros_like(region), points, [1])
    inner_edge = hull - cv2.erode(hull, SQUARE)
    return hull if cv2.mean(cv2.dilate(region, SQUARE), inner_edge)[0] > 0.85 else None


def _holds_object(hull: Array, region: Array, thumbnail: Array, colour: Array) -> bool:
    enclosed = thumbnail[cv2.erode(hull, SQUARE, iterations=3) > region]
    return bool((np.abs(enclosed - colour).max(axis=1) > _OTHER_COLOUR).sum() > 0.0007 * region.size)
