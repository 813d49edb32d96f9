"""The plant on a herbarium sheet, apart from the paper and all else that is mounted or printed on it.

Lengths are in units of a thousandth of the image's longer side, about 0.45 mm on a standard sheet.
"""

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.errors import NoPlantError
from leafcore.images.decoding import Picture
from leafcore.images.morphology import disc, odd, square
from leafcore.parts import Segmentation, Segmenter
from leafcore.segmentation.sheet.fittings import find_fittings
from leafcore.segmentation.sheet.paper import WHITE, Paper, find_paper
from leafcore.segmentation.sheet.pieces import Evidence, plant_pieces

_FAINTEST = round(0.14 * WHITE)
_DEEPEST_SHADOW = round(0.25 * WHITE)
_FAINTEST_TINT = round(0.04 * WHITE)
_EDGE_LEVEL = 0.4
_EDGE_WIDTH = 7
_TAPE_LEVEL = 0.45
_TAPE_WIDTH = 21
_STROKE_WIDTH = 9


class HerbariumSheet(Segmenter):
    """Keep what is darker than the paper, and neither a fitting, the frame, tape nor ink."""

    def segment(self, picture: Picture) -> Segmentation:
        mask = find_plant(find_paper(picture.rgb))
        if not mask.any():
            raise NoPlantError("no plant found on the sheet: it holds only paper, labels and the like")
        return Segmentation(mask)


def find_plant(paper: Paper) -> Mask:
    """The plant's pixels, which may be none."""
    unit = paper.unit
    red, green, blue = cv2.split(paper.relative)
    darkness = cv2.subtract(np.full_like(red, WHITE), cv2.min(cv2.min(red, green), blue))
    # Green, brown and straw all absorb blue most. Ink and shadow are neutral or blue.
    warmth = cv2.addWeighted(red, 0.5, green, 0.5, 0).astype(np.int16) - blue

    nearby = cv2.dilate(darkness, square(_EDGE_WIDTH * unit))
    no_shadow = (nearby > _DEEPEST_SHADOW) | (warmth > _FAINTEST_TINT)
    marks = ((darkness > _FAINTEST) & no_shadow).view(np.uint8)
    fittings = find_fittings(marks * np.uint8(255), paper.extent, unit)
    barred = cv2.bitwise_or(fittings, cv2.bitwise_not(paper.extent))
    # An edge lies partway up its own contrast, so faint roots stay and dark stems do not swell.
    marks &= darkness > cv2.convertScaleAbs(nearby, alpha=_EDGE_LEVEL)
    marks = _without_tape(marks & (barred == 0), darkness, unit)
    thick = cv2.morphologyEx(marks, cv2.MORPH_OPEN, disc(_STROKE_WIDTH * unit))
    marks = _without_ink(marks, thick, darkness, warmth, unit)
    return plant_pieces(marks, Evidence(darkness, warmth, thick, barred), unit)


def _without_tape(marks: Array, darkness: Array, unit: float) -> Array:
    """Drop what is both narrow and much paler than the rest: tape, glue and the plant's own shadow."""
    if not marks.any():
        return marks
    pale: Array = darkness < int(_TAPE_LEVEL * np.median(darkness[marks.view(bool)][::5]))
    pale_marks: Array = marks & pale
    pale_blade = cv2.morphologyEx(pale_marks, cv2.MORPH_OPEN, square(_TAPE_WIDTH * unit))
    kept: Array = marks & (~pale | cv2.dilate(pale_blade, square(2 * _TAPE_WIDTH * unit)))
    return kept


def _without_ink(marks: Array, thick: Array, darkness: Array, warmth: Array, unit: float) -> Array:
    """Drop strokes much cooler than the blades, so that a label comes apart from a root that lies over it."""
    blade_warmth = cv2.mean(warmth, thick)[0] / max(1, cv2.mean(darkness, thick)[0])
    coolest = 0.2 * max(0, blade_warmth) - 0.03
    surplus = cv2.addWeighted(warmth * marks, 8, darkness * marks, -8 * coolest, 0, dtype=cv2.CV_16S)
    inky: Array = cv2.blur(surplus, (odd(5 * unit),) * 2) < 0
    kept: Array = marks & (~inky | cv2.dilate(thick, square(_STROKE_WIDTH * unit)))
    return kept
