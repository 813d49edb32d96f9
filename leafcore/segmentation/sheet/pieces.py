"""Which of the separate marks on a sheet belong to the plant.

Lengths are in thousandths of the image's longer side and areas in their squares. A piece's warmth is how much
more blue than yellow it absorbs, over all that it absorbs: 0 for black ink, 0.2 to 0.6 for most plants.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.images.morphology import components, square
from leafcore.segmentation.sheet.fittings import spans_rectangle, straight_sides

_BLADE_AREA = 400
_FRAGMENT_AREA = 50
_STEM_LENGTH = 130
_WARM = 0.2
_BLUE = -0.1
_GAP = 25
_MOST_FRAMED = 0.12
_MOST_FRAMED_BLADE = 0.28
_MOST_BOXY = 0.86
_SMALLEST_PATCH = 10
_RULED_LENGTH = 30


@dataclass(frozen=True, eq=False)
class Evidence:
    """Per pixel: `thick` is set on marks wider than a pen stroke, `barred` on fittings and the frame."""

    darkness: Array
    warmth: Array
    thick: Array
    barred: Array


def plant_pieces(marks: Array, evidence: Evidence, unit: float) -> Mask:
    """Pieces that can only be plant, and the plausible ones that lie within a strip of tape of them."""
    count, labels = components(marks)
    pixels = np.flatnonzero(marks.view(bool))
    piece = labels.ravel()[pixels].astype(np.intp)
    outline = np.flatnonzero(marks > cv2.erode(marks, square(3), borderValue=0))
    outlined = labels.ravel()[outline]

    def total(image: Array) -> Array:
        return np.bincount(piece, image.ravel()[pixels], count)

    # OpenCV's own statistics would visit the bare paper too, at five times the cost.
    rows, columns = np.divmod(outline, marks.shape[1])
    (top, bottom), (left, right) = _spans(rows, outlined, count), _spans(columns, outlined, count)
    width, height = (right - left) / unit, (bottom - top) / unit
    area = np.bincount(piece, minlength=count) / unit**2
    warmth = total(evidence.warmth) / np.maximum(total(evidence.darkness), 1)
    thick = total(evidence.thick) / unit**2
    beside_bar = cv2.dilate(evidence.barred, square(5), borderValue=255).ravel()[outline] > 0
    # What is left of a fitting or of the frame clings to it. A plant only touches it.
    most_framed = np.where((thick > _BLADE_AREA) & (warmth > _WARM), _MOST_FRAMED_BLADE, _MOST_FRAMED)
    remnant = np.bincount(outlined, beside_bar, count) > most_framed * np.bincount(outlined, minlength=count)
    colour_patch = (area > _MOST_BOXY * width * height) & (np.minimum(width, height) > _SMALLEST_PATCH)
    possible = ~remnant & ~colour_patch
    possible[0] = False

    blade = (thick > _BLADE_AREA) & (warmth > _BLUE)
    stem = (np.hypot(width, height) > _STEM_LENGTH) & (area > _BLADE_AREA)
    fragment = (warmth > _WARM) & (thick > _FRAGMENT_AREA) & (area > 3 * _FRAGMENT_AREA)
    certain = possible & (blade | stem | fragment)
    for index in np.flatnonzero(certain & ~(blade & (warmth > _WARM))):
        shape = (labels[top[index] : bottom[index], left[index] : right[index]] == index).view(np.uint8)
        (contour,), _ = cv2.findContours(shape, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        scale = warmth[index] < _WARM and spans_rectangle(contour, _SMALLEST_PATCH * unit)
        # A stem may be as straight as a ruled line, but it bears something thicker.
        warmest_line = _WARM / 2 if thick[index] > _FRAGMENT_AREA else _WARM
        border = warmth[index] < warmest_line and _is_ruled(contour, unit)
        possible[index] = not (scale or border or _is_ring(contour, cv2.countNonZero(shape)))
    certain &= possible
    plant = np.zeros(marks.shape, bool)
    if not certain.any():
        return plant

    plant_warmth = np.average(warmth[certain], weights=area[certain])
    alike = warmth > min(0.4 * plant_warmth, 0.6 * _WARM)
    if plant_warmth > _WARM / 2:
        certain &= alike | blade
    plausible = (certain | possible & (alike | (thick > _FRAGMENT_AREA)))[piece]
    plant.ravel()[pixels] = plausible
    cluster_count, clusters = components(cv2.dilate(plant.view(np.uint8), square(_GAP * unit)))
    cluster: Array = clusters.ravel()[pixels]
    plant.ravel()[pixels] = plausible & (np.bincount(cluster, certain[piece], cluster_count) > 0)[cluster]
    return plant


def _spans(positions: Array, piece: Array, count: int) -> tuple[Array, Array]:
    """Each piece's first position, and the one after its last."""
    first, after = np.full(count, positions.max(initial=0)), np.zeros(count, np.intp)
    np.minimum.at(first, piece, positions)
    np.maximum.at(after, piece, positions + 1)
    return first, after


def _is_ruled(contour: Array, unit: float) -> bool:
    """Whether a piece is mostly straight lines along the sheet's edges."""
    starts, ends = straight_sides(contour, unit)
    lengths = np.hypot(*(ends - starts).T)
    return bool(lengths[lengths > _RULED_LENGTH * unit].sum() > cv2.arcLength(contour, closed=True) / 2)


def _is_ring(contour: Array, area: int) -> bool:
    """Whether a piece is convex and hollow, like the border of a stamp in any colour."""
    enclosed = cv2.contourArea(contour)
    return bool(area < enclosed / 2 and enclosed > 0.93 * cv2.contourArea(cv2.convexHull(contour)))
