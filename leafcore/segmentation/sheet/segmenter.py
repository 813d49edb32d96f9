"""The plant on a herbarium sheet, apart from the paper and all else that is mounted or printed on it."""

from pathlib import Path

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.errors import NoPlantError
from leafcore.images.decoding import Picture
from leafcore.images.morphology import SQUARE, square
from leafcore.parts import Segmentation, Segmenter
from leafcore.segmentation.corners import without_corners
from leafcore.segmentation.network import expected_overlap, magnified, survey, window_over
from leafcore.segmentation.sheet.clusters import plant_cells
from leafcore.segmentation.sheet.strips import close_blades

_NETWORK = Path(__file__).with_name("sheet.onnx"), 448
# Log odds: of a pixel that may be plant, of one that surely is, and what tracing the edge adds.
_LIKELY, _SURE, _SETTLED = -0.5, 1, 2
# Darkness is the share of the paper's light that is lost, of 255.
_FAINTEST, _SURELY_DARK = 30, 90
# Shares of the darkness nearby, and of the whole plant's.
_EDGE_LEVEL, _PALE = 0.3, 0.54


class HerbariumSheet(Segmenter):
    """A small network says, for each part of the sheet, which colours are plant there."""

    version = 2

    def segment(self, picture: Picture) -> Segmentation:
        found = find_plant(without_corners(picture.rgb))
        if not found.count:
            raise NoPlantError("no plant found on the sheet: it holds only paper, labels and the like")
        return found


def find_plant(rgb: Array) -> Segmentation:
    """The plant's pixels, which may be none."""
    seen, labels = survey(rgb, *_NETWORK), np.zeros(rgb.shape[:2], np.uint8)
    plant = plant_cells(seen)
    if not plant.any():
        return Segmentation(labels)
    window = window_over(plant, rgb.shape, margin=1)
    log_odds = seen.log_odds(rgb[window], rgb.shape, window)
    near = cv2.resize(plant, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)[window]
    paper, clutter = seen.paper(rgb.shape, window), magnified(seen.clutter, rgb.shape, window)
    found = _traced(rgb[window], paper, log_odds, clutter) & near
    labels[window] = close_blades(found, magnified(seen.seam, rgb.shape, window), max(rgb.shape))
    # The network's doubts about the outermost pixels are settled by now.
    edge = cv2.morphologyEx(found, cv2.MORPH_GRADIENT, SQUARE) > 0
    log_odds[edge] = np.where(
        found[edge], np.maximum(log_odds[edge] + _SETTLED, 0), log_odds[edge] - _SETTLED
    )
    return Segmentation(labels, confidence=expected_overlap(log_odds, found))


def _traced(rgb: Array, paper: Array, log_odds: Array, clutter: Array) -> Array:
    """An edge lies partway up its own contrast, so faint roots stay and dark stems do not swell."""
    likely = (log_odds > np.maximum(clutter, _LIKELY)).view(np.uint8)
    red, green, blue = cv2.split(cv2.divide(cv2.subtract(paper, rgb), paper, scale=255))
    darkness = cv2.max(cv2.max(red, green), blue)
    # What is narrow and much paler than the plant is tape, glue or its shadow.
    faintest = int(np.clip(_PALE * cv2.mean(darkness, likely)[0], _FAINTEST, _SURELY_DARK))
    nearby = cv2.dilate(darkness, square(7))
    inside = (cv2.erode(likely, square(5)) > 0) & (darkness > _FAINTEST // 2)
    upper = darkness > cv2.convertScaleAbs(nearby, alpha=_EDGE_LEVEL).clip(_FAINTEST)
    dark = (cv2.dilate(likely, SQUARE) > 0) & upper & (darkness > faintest)
    # A pale stalk that the network is sure of stays, up to the blade that it bears.
    ridge = (
        (log_odds > _SURE)
        & (nearby <= faintest + _FAINTEST)
        & (darkness > cv2.convertScaleAbs(nearby, alpha=0.6))
    )
    stalk = (cv2.dilate((ridge & upper & ~dark).view(np.uint8), square(9)) > 0) & upper & (likely > 0)
    found = (inside | dark | stalk).view(np.uint8)
    # Where a stalk meets its blade, a pixel or two is often too pale for both rules.
    breaks = (cv2.morphologyEx(found, cv2.MORPH_CLOSE, SQUARE) > 0) & upper & (darkness > 0.7 * faintest)
    mended: Array = found | breaks
    return mended
