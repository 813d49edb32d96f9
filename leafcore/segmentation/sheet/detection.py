"""Telling a herbarium sheet from a picture of one leaf."""

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.images.decoding import Picture
from leafcore.images.morphology import odd, square
from leafcore.segmentation.sheet.paper import WHITE, find_paper
from leafcore.segmentation.sheet.segmenter import find_plant

_ASPECT = (1.15, 1.85)
_GREYEST_PAPER = 0.65
_FAINTEST_INK = round(0.07 * WHITE)
_DARKEST_LABEL = round(0.7 * WHITE)
# Lengths in thousandths of the longer side.
_LETTER = 10
_LINE_GAP = 30
_LABEL_SIDES = (60, 110)
_LONGEST_LABEL = 3.6
_LARGEST_LABEL = 0.25
_FEWEST_LINES = 3


def looks_like_sheet(picture: Picture) -> bool:
    """Whether the picture shows pale paper of a sheet's proportions with a label: several lines of writing.

    Meant for pictures decoded at about 512 pixels. It errs towards no: a ruler, a coin or one line of
    writing beside a leaf does not make a sheet.
    """
    short, long = sorted(picture.rgb.shape[:2])
    if not _ASPECT[0] < long / short < _ASPECT[1] or long < 256:
        return False
    paper = find_paper(picture.rgb)
    if paper.colour.min() < _GREYEST_PAPER * paper.colour.max():
        return False
    unit = paper.unit
    grey = cv2.cvtColor(paper.relative, cv2.COLOR_RGB2GRAY)
    ground = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, square(_LETTER * unit))
    near_plant = cv2.dilate(find_plant(picture.rgb).labels, square(_LETTER * unit))
    ink = (ground - grey > _FAINTEST_INK) & (ground > _DARKEST_LABEL) & (near_plant == 0) & (paper.extent > 0)
    # Text runs across an upright sheet.
    upright = ink if ink.shape[0] == long else ink.T
    return _has_label(np.ascontiguousarray(upright).view(np.uint8), unit)


def _has_label(ink: Array, unit: float) -> bool:
    words = cv2.morphologyEx(ink, cv2.MORPH_CLOSE, np.ones((1, odd(_LETTER * unit)), np.uint8))
    words = cv2.morphologyEx(words, cv2.MORPH_OPEN, np.ones((1, odd(3 * _LETTER * unit)), np.uint8))
    blocks, _ = cv2.findContours(
        cv2.dilate(words, square(_LINE_GAP * unit)), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    for block in blocks:
        short, long = sorted(side / unit - _LINE_GAP for side in cv2.minAreaRect(block)[1])
        x, y, width, height = cv2.boundingRect(block)
        lines = np.count_nonzero(np.diff(words[y : y + height, x : x + width], axis=0) == 1, axis=0)
        if (
            short > _LABEL_SIDES[0]
            and _LABEL_SIDES[1] < long < _LONGEST_LABEL * short
            and width * height < _LARGEST_LABEL * ink.size
            and width / unit > _LABEL_SIDES[1] + _LINE_GAP
            and np.median(lines) >= _FEWEST_LINES
        ):
            return True
    return False
