"""Rulers, colour charts, packets, photographs and barcodes: solid things with square corners.

Lengths are in thousandths of the image's longer side.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.images.morphology import odd, square

_STRAIGHTNESS = 2.0
_SHORT_SIDE = 14
_LONG_SIDE = 45
_ROUNDED_CORNER = 16
_LARGEST_HOLE = 60
_MARGIN = 5
_MOST_TILT = 10  # Degrees.
_MOST_SKEW = math.sin(math.radians(4))
_SOLID = 0.88
_MOSTLY_SOLID = 0.75
_LEAST_HULL_FILL = 0.93
_MOST_CONTACT = 0.35


def find_fittings(marks: Array, extent: Array, unit: float) -> Array:
    """255 on every solid rectangle among the `marks`, even where a plant touches or overlaps it.

    `marks` and the sheet's `extent` are 0 or 255, and `unit` is in pixels.
    """
    solid = cv2.morphologyEx(marks, cv2.MORPH_CLOSE, square(3 * unit))
    contours, _ = cv2.findContours(solid, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    # Holes run the other way round, which makes their area positive.
    holes = [hole for hole in contours if 0 < cv2.contourArea(hole, True) < (_LARGEST_HOLE * unit) ** 2]
    cv2.fillPoly(solid, holes, 255)
    fittings = np.zeros_like(marks)
    for contour in contours:
        if max(cv2.boundingRect(contour)[2:]) < _LONG_SIDE * unit:
            continue
        rectangles = [found for found in _spanned_rectangles(contour, unit) if _fill(found, solid) > _SOLID]
        # Highlights eat into the sides of a photograph and leave none of them straight.
        if spans_rectangle(contour, _LONG_SIDE * unit):
            whole = cv2.boxPoints(cv2.minAreaRect(contour))
            rectangles += [whole] if _fill(whole, solid) > _MOSTLY_SOLID else []
        for rectangle in rectangles:
            if _lies_free(rectangle, solid, extent, unit):
                cv2.fillConvexPoly(fittings, _lengthened(rectangle, solid, unit), 255)
    return cv2.dilate(fittings, square(2 * _MARGIN * unit))


def straight_sides(contour: Array, unit: float) -> tuple[Array, Array]:
    """Start and end points of the contour's straight stretches that run along the sheet's edges."""
    starts = cv2.approxPolyDP(contour, _STRAIGHTNESS * unit, closed=True)[:, 0].astype(float)
    ends = np.concatenate([starts[1:], starts[:1]])
    across, along = np.sort(np.abs(ends - starts), axis=1).T
    straight = (along >= _SHORT_SIDE * unit) & (np.degrees(np.arctan2(across, along)) <= _MOST_TILT)
    return starts[straight], ends[straight]


def spans_rectangle(contour: Array, least_side: float) -> bool:
    """Whether the contour's hull is an upright rectangle, however ragged the contour itself."""
    _, (width, height), angle = cv2.minAreaRect(contour)
    upright = abs((angle + 45) % 90 - 45) <= _MOST_TILT
    hull_area = cv2.contourArea(cv2.convexHull(contour))
    return upright and min(width, height) > least_side and hull_area > _LEAST_HULL_FILL * width * height


def _spanned_rectangles(contour: Array, unit: float) -> Iterator[Array]:
    """One square corner between two straight sides spans a rectangle, whatever touches its other sides."""
    starts, ends = straight_sides(contour, unit)
    points = list(zip(*((side @ (1, 1j)).tolist() for side in (starts, ends)), strict=True))
    for (start, corner), (next_start, end) in zip(points[-1:] + points[:-1], points, strict=True):
        shorter, longer = sorted((corner - start, end - next_start), key=abs)
        along = longer / abs(longer)
        if (
            abs(longer) >= _LONG_SIDE * unit
            and abs(corner - next_start) <= _ROUNDED_CORNER * unit
            and abs((shorter / along).real) <= _MOST_SKEW * abs(shorter) + _STRAIGHTNESS * unit
        ):
            side = along * ((end - start) / along).real
            yield np.array([(point.real, point.imag) for point in (start, start + side, end, end - side)])


def _window(rectangle: Array, image: Array, margin: int) -> tuple[tuple[slice, slice], Array]:
    """The part of the image around a rectangle, and the rectangle drawn in it."""
    corners = rectangle.round().astype(np.int32)
    left, top = np.maximum(corners.min(axis=0) - margin, 0)
    right, bottom = np.maximum(corners.max(axis=0) + margin + 1, 0)
    window = np.s_[top:bottom, left:right]
    inside = np.zeros_like(image[window])
    return window, cv2.fillConvexPoly(inside, corners - (left, top), 255) if inside.size else inside


def _fill(rectangle: Array, solid: Array) -> float:
    window, inside = _window(rectangle, solid, 0)
    return cv2.mean(solid[window], inside)[0] / 255 if inside.size else 0.0


def _lies_free(rectangle: Array, solid: Array, extent: Array, unit: float) -> bool:
    """Whether paper or the frame surrounds most of the rectangle, which is not so for a leaf's corner."""
    window, inside = _window(rectangle, solid, odd(2 * _MARGIN * unit))
    near = cv2.dilate(inside, square(2 * _MARGIN * unit))
    around: Array = cv2.dilate(near, square(3)) - near
    contact = int(np.count_nonzero(solid[window] & extent[window] & around))
    return contact < _MOST_CONTACT * cv2.arcLength(rectangle.astype(np.float32), closed=True)


def _lengthened(rectangle: Array, solid: Array, unit: float) -> Array:
    """Follow a ruler past the leaf that interrupts its side, as far as it stays solid."""
    corners = rectangle.astype(float)
    if math.dist(*corners[:2]) < math.dist(*corners[1:3]):
        corners = np.roll(corners, 1, axis=0)
    step = (corners[1] - corners[0]) * max(1, _MARGIN * unit) / math.dist(*corners[:2])
    for end, outwards in (([1, 2], step), ([0, 3], -step)):
        while _fill(np.concatenate([corners[end], corners[end][::-1] + 2 * outwards]), solid) > _SOLID:
            corners[end] += outwards
    return corners.round().astype(np.int32)
