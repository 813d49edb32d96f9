"""Rulers of invented designs, drawn at a known scale and laid on a picture."""

from dataclasses import dataclass

import cv2
import numpy as np

INCH = 25.4
_DRAWN = 24  # Pixels per millimetre, before the ruler is reduced.

# The step of each level of ticks in millimetres, and its ticks' length.
TICKS = {
    "mm": {1: 2.5, 5: 4, 10: 6},
    "mm without halves": {1: 2, 10: 5},
    "half mm": {0.5: 1.5, 1: 2.5, 5: 4, 10: 6},
    "cm": {10: 5},
    "half cm": {5: 3, 10: 5},
    "2 mm": {2: 2.5, 10: 5},
    "sixteenths": {INCH / 16: 2, INCH / 8: 3, INCH / 4: 4, INCH / 2: 5.5, INCH: 7},
    "eighths": {INCH / 8: 2, INCH / 4: 3, INCH / 2: 4.5, INCH: 6.5},
    "quarters": {INCH / 4: 2.5, INCH / 2: 4, INCH: 6},
    "tenths": {INCH / 10: 2.5, INCH / 2: 4, INCH: 6},
    "inches": {INCH: 6},
}
BLOCKS = {"cm blocks": 10, "inch blocks": INCH}


@dataclass(frozen=True)
class Design:
    """`edges` names what the upper edge shows, and perhaps the lower."""

    edges: tuple[str, ...] = ("mm",)
    length: float = 150
    ground: int = 245
    ink: int = 20
    line: float = 0.25
    numerals: bool = True


def draw_ruler(design):
    """Grey, with `_DRAWN` pixels to the millimetre."""
    ruler = np.full((26 * _DRAWN, round((design.length + 12) * _DRAWN)), design.ground, np.uint8)
    for edge, kind in enumerate(design.edges):
        side = ruler[::-1] if edge else ruler

        def fill(start, stop, depth, side=side):
            side[: round(depth * _DRAWN), round((6 + start) * _DRAWN) : round((6 + stop) * _DRAWN)] = (
                design.ink
            )

        if kind in BLOCKS:
            unit = BLOCKS[kind]
            for start in np.arange(0, design.length - unit + 0.1, 2 * unit):
                fill(start, start + unit, 5)
        else:
            unit = max(TICKS[kind])
            for step, depth in TICKS[kind].items():
                for place in np.arange(0, design.length + 0.1, step):
                    fill(place - design.line / 2, place + design.line / 2, depth)
        for number in range(int(design.length / unit) + 1 if design.numerals else 0):
            corner = round((5 + number * unit) * _DRAWN), (18 if edge else 11) * _DRAWN
            cv2.putText(ruler, str(number), corner, cv2.FONT_HERSHEY_SIMPLEX, 2.6, design.ink, 6)
    return ruler


def with_ruler(picture, design, pixels_per_mm, centre, degrees=0.0):
    """A copy of an RGB `picture`, with the ruler's middle at the x and y of `centre`."""
    ruler = cv2.GaussianBlur(draw_ruler(design), (0, 0), 0.45 * _DRAWN / pixels_per_mm)
    middle = ruler.shape[1] / 2, ruler.shape[0] / 2
    placing = cv2.getRotationMatrix2D(middle, degrees, pixels_per_mm / _DRAWN)
    placing[:, 2] += np.subtract(centre, middle)
    cover = cv2.GaussianBlur(
        cv2.warpAffine(np.ones(ruler.shape, np.float32), placing, picture.shape[1::-1]), (0, 0), 0.5
    )
    laid = cv2.warpAffine(ruler, placing, picture.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    return (
        (picture + cover[..., None] * (laid[..., None] - picture.astype(np.float32))).round().astype(np.uint8)
    )
