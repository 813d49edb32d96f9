"""The ruler in an image."""

import math
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.images.decoding import Detail, decode
from leafcore.images.morphology import halved_to
from leafcore.segmentation.corners import turned_picture
from leafcore.segmentation.sheet.detection import looks_like_sheet
from leafcore.segmentation.sheet.paper import find_paper
from leafcore.sheets.scale.graduations import find_graduations
from leafcore.sheets.scale.marks import Graduation
from leafcore.sheets.scale.units import Reading, choose_reading

# On a sheet, a millimetre then has from three to seven pixels.
_LARGEST_SEARCH = 3000
_PAPER_SIDE, _LEAST_PAPER = 160, 0.82


@dataclass(frozen=True)
class Ruler:
    """`pixels_per_mm` of the original image. `centimetres` has the x and y of each along the ruler."""

    pixels_per_mm: float
    centimetres: list[tuple[float, float]]


def find_ruler(detail: Detail) -> Ruler | None:
    """None if there is no ruler, or any doubt about its unit."""
    grey, zoom = halved_to(detail.grey, _LARGEST_SEARCH)
    paper, is_sheet = cache(lambda: _paper_length(grey)), cache(lambda: looks_like_sheet(decode(grey, 512)))
    for graduations in find_graduations(grey):
        reading = choose_reading(graduations, max(grey.shape), paper, is_sheet)
        if reading and reading.metric:
            break
    if reading is None:
        return None
    places = detail.in_original((place + 0.5 + 0.5j) * zoom for place in _centimetres(reading))
    return Ruler(float(reading.pixels_per_mm * zoom * math.prod(detail.stretch) ** 0.5), places)


def _paper_length(grey: Array) -> float:
    """The longer side of the sheet, which fills most of a picture unless a plant hides its paper."""
    shrink = min(1.0, _PAPER_SIDE / max(grey.shape))
    size = [max(1, round(shrink * side)) for side in grey.shape[::-1]]
    small = cv2.cvtColor(cv2.resize(grey, size), cv2.COLOR_GRAY2RGB)
    picture = turned_picture(small)
    paper = cv2.min(find_paper(small).extent, picture)
    lengths = [
        max(cv2.minAreaRect(cv2.findNonZero(part))[1]) if part.any() else 0 for part in (paper, picture)
    ]
    return max(lengths[0], _LEAST_PAPER * lengths[1]) / shrink


def _centimetres(reading: Reading) -> list[complex]:
    """From one of the longest ticks of a graduation: a metric one, and one that shows its centimetres."""

    def fitness(graduation: Graduation) -> tuple[bool, bool, float]:
        step = reading.steps[graduation]
        return step in reading.metric, step * math.prod(graduation.groups) >= 10, graduation.steps * step

    graduation = max(reading.steps, key=fitness)
    step = reading.steps[graduation]
    first = graduation.first_long * step % 10
    lengths = np.arange(first, graduation.steps * step + 0.5, 10)
    return [graduation.start + length / step * graduation.step for length in lengths.tolist()]
