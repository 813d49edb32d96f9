"""Which of the things that the network takes for plant are mounted on the sheet."""

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.images.morphology import SQUARE, components, halve, square
from leafcore.segmentation.network import Survey

# Log odds. A cluster of cells that may hold plant needs some that surely do.
_POSSIBLE, _SURE, _FEWEST_SURE_CELLS = -2.5, 1.0, 12
# Of 255: how far a mark differs from the paper.
_DISTINCT = 30
# The least share of paper around a plant, and around one that the frame cuts.
_PAPER_AROUND, _PAPER_AT_FRAME = 0.45, 0.8
# Shares of the sheet.
_SMALLEST, _LARGEST = 0.004, 0.15
# Shares of the rectangle that is filled: by a thing, or by one with highlights on its edge and by its hull.
_SOLID, _RAGGED, _SQUARE_CORNERED = 0.87, 0.8, 0.94
# Round, so that it gives no leaf corners.
_STEM = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


def plant_cells(seen: Survey) -> Array:
    """A 0/1 map on the survey's grid, without prints, tags and what lies on the desk beside the sheet."""
    cells = len(seen.body)
    paper = seen.paper((cells, cells), np.s_[0:cells, 0:cells])
    differs = cv2.absdiff(halve(seen.thumbnail), paper).max(axis=2) > _DISTINCT
    possible = seen.body > _POSSIBLE
    # A plant that is a rectangle itself, such as a pressed moss, is the only one on its sheet.
    for candidates in (possible & ~_solid_rectangles(differs), possible):
        count, clusters = components(candidates.view(np.uint8))
        sure = np.bincount(clusters[(seen.body > _SURE) & candidates], minlength=count)
        if sure.max() >= _FEWEST_SURE_CELLS:
            break
    beside: Array = cv2.dilate(clusters.astype(np.uint16), square(7))[~possible]
    around, bare = (
        np.bincount(beside, minlength=count),
        np.bincount(beside[~differs[~possible]], minlength=count),
    )
    needed = np.full(count, _PAPER_AROUND)
    needed[clusters[[0, -1]]] = needed[clusters[:, [0, -1]]] = _PAPER_AT_FRAME
    kept = (sure >= _FEWEST_SURE_CELLS) & ((bare > needed * around) | (sure == sure.max()))
    plant: Array = kept[clusters].view(np.uint8)
    return plant


def _solid_rectangles(differs: Mask) -> Mask:
    """A print of the living plant or a tan tag can look like plant in parts, but has square corners."""
    marks = cv2.morphologyEx(differs.view(np.uint8), cv2.MORPH_CLOSE, SQUARE)
    solid = cv2.morphologyEx(marks, cv2.MORPH_OPEN, _STEM)
    rectangles = np.zeros_like(marks)
    for outline in cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        box = cv2.minAreaRect(outline)
        area = box[1][0] * box[1][1]
        if not _SMALLEST < area / marks.size < _LARGEST:
            continue
        fill, hull = (cv2.contourArea(points) / area for points in (outline, cv2.convexHull(outline)))
        if fill > _SOLID or (fill > _RAGGED and hull > _SQUARE_CORNERED):
            cv2.fillConvexPoly(rectangles, cv2.boxPoints(box).round().astype(np.int32), [1])
    return cv2.dilate(rectangles, SQUARE) > 0
