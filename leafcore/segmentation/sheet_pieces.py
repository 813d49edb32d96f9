"""Which of the separate marks on a sheet belong to the plant.

Lengths are in thousandths of the image's longer side and areas in their squares. A piece's warmth is how much
more blue than yellow it absorbs, over all that it absorbs: 0 for black ink, 0.2 to 0.6 for most plants.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.segmentation.kernels import square
from leafcore.segmentation.sheet_fittings import spans_rectangle, straight_sides

_BLADE_AREA = 400
_FRAGMENT_AREA = 50
_STEM_LENGTH = 130
_WARM = 0.2
_BLUE = -0.1
_GAP = 25
_MOST_FRAMED = 0.12
_MOST_BOXY = 0.86
_SMALLEST_PATCH = 10
_RULED_LENGTH = 30


@dataclass(frozen=True, eq=False)
class Evidence:
    """Per pixel: `thick` is set where a mark is wider than a pen stroke, `barred` on fittings and the frame."""

    darkness: Array
    warmth: Array
    thick: Array
    barred: Array


def plant_pieces(marks: Array, evidence: Evidence, unit: float) -> Mask:
    """Pieces that can only be plant, and the plausible ones that lie within a strip of tape of them."""
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(marks)
    pixels = np.flatnonzero(marks.view(bool))
    piece = labels.ravel()[pixels]

    def total(image: Array) -> Array:
        return np.bincount(piece, image.ravel()[pixels], count)

    width, height, area = boxes[:, 2] / unit, boxes[:, 3] / unit, boxes[:, 4] / unit**2
    warmth = total(evidence.warmth) / np.maximum(total(evidence.darkness), 1)
    thick = total(evidence.thick) / unit**2
    outline = marks - cv2.erode(marks, square(3), borderValue=0)
    beside_bar = cv2.dilate(evidence.barred, square(5), borderValue=255) > 0
    # What is left of a fitting or of the frame clings to it. A plant only touches it.
    remnant = total(outline & beside_bar) > _MOST_FRAMED * total(outline)
    colour_patch = (area > _MOST_BOXY * width * height) & (np.minimum(width, height) > _SMALLEST_PATCH)
    possible = ~remnant & ~colour_patch
    possible[0] = False

    blade = (thick > _BLADE_AREA) & (warmth > _BLUE)
    stem = (np.hypot(width, height) > _STEM_LENGTH) & (area > _BLADE_AREA)
    fragment = (warmth > _WARM) & (thick > _FRAGMENT_AREA) & (area > 3 * _FRAGMENT_AREA)
    certain = possible & (blade | stem | fragment)
    for index in np.flatnonzero(certain & ~(blade & (warmth > _WARM))):
        x, y, columns, rows = boxes[index, :4]
        shape = (labels[y : y + rows, x : x + columns] == index).view(np.uint8)
        (contour,), _ = cv2.findContours(shape, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        ruled = warmth[index] < _WARM and _is_ruled(contour, unit)
        possible[index] = not (ruled or _is_ring(contour, boxes[index, 4]))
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
    _, clusters = cv2.connectedComponents(cv2.dilate(plant.view(np.uint8), square(_GAP * unit)))
    cluster = clusters.ravel()[pixels]
    plant.ravel()[pixels] = plausible & np.isin(cluster, cluster[certain[piece]], kind="table")
    return plant


def _is_ruled(contour: Array, unit: float) -> bool:
    """Whether a piece spans a rectangle, as a scale does, or is mostly straight lines, as a border is."""
    starts, ends = straight_sides(contour, unit)
    lengths = np.hypot(*(ends - starts).T)
    straight = lengths[lengths > _RULED_LENGTH * unit].sum() > cv2.arcLength(contour, closed=True) / 2
    return bool(straight) or spans_rectangle(contour, _SMALLEST_PATCH * unit)


def _is_ring(contour: Array, area: int) -> bool:
    """Whether a piece is convex and hollow, like the border of a stamp in any colour."""
    enclosed = cv2.contourArea(contour)
    return bool(area < enclosed / 2 and enclosed > 0.93 * cv2.contourArea(cv2.convexHull(contour)))
