"""Sheets of a drawn shoot whose leaves have known sizes. Lengths are in millimetres."""

import cmath
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from leafcore.images.drawn_sheets import draw_empty_sheet
from tests.support.barcodes import with_barcode
from tests.support.rulers import Design, with_ruler

SHEET = 294, 420
_GREEN, _STEM = (78, 104, 52), (92, 72, 44)


@dataclass(frozen=True)
class Leaf:
    """It leaves the stem at `node`, as x + iy, and points `degrees` clockwise from the right."""

    node: complex
    degrees: float
    length: float = 70
    width: float = 34
    petiole: float = 16
    shade: float = 1.0
    kept: float = 1.0

    @property
    def heading(self):
        return cmath.rect(1, np.radians(self.degrees))

    @property
    def outline(self):
        """Of the share of its length that is `kept`."""
        along = np.linspace(0, self.kept, 120)
        edge = self.length * along + 0.5j * self.width * np.sin(np.pi * along**0.85) ** 0.85
        return self.node + (self.petiole + np.concatenate([edge, np.conj(edge[::-1])])) * self.heading

    @property
    def area(self):
        return cv2.contourArea(_pairs(self.outline).astype(np.float32))


SHOOT = (
    Leaf(135 + 290j, 200, 84, 42, 20),
    Leaf(135 + 245j, -20, 76, 38, 18),
    Leaf(135 + 190j, 210, 68, 33, 15),
    Leaf(135 + 140j, -35, 58, 28, 12),
)


def draw_shoot(leaves=SHOOT, pixels_per_mm=4.0, ruler=True, seed=0):
    """An RGB sheet with a label, and a ruler along its top."""
    sheet = _paper(pixels_per_mm, seed)
    _stroke(sheet, [135 + 335j, 135 + 105j], _STEM, 3, pixels_per_mm)
    for leaf in leaves:
        green = [value * leaf.shade for value in _GREEN]
        _stroke(sheet, leaf.node + leaf.heading * np.array([0, leaf.petiole + 2]), _STEM, 1.6, pixels_per_mm)
        cv2.fillPoly(sheet, [_fixed(leaf.outline, pixels_per_mm)], green, cv2.LINE_AA, 4)
        midrib = leaf.node + leaf.heading * (leaf.petiole + np.array([0.03, 0.9 * leaf.kept]) * leaf.length)
        _stroke(sheet, midrib, [1.15 * value for value in green], 0.5, pixels_per_mm)
    noise = np.random.default_rng(seed).normal(0, 2.5, sheet.shape[:2])[..., None]
    sheet = (sheet + noise).clip(0, 255).astype(np.uint8)
    if ruler:
        sheet = with_ruler(
            sheet, Design(length=100), pixels_per_mm, (100 * pixels_per_mm, 28 * pixels_per_mm)
        )
    return sheet


def draw_grass(pixels_per_mm=2.4):
    sheet = _paper(pixels_per_mm, 0)
    along = np.linspace(0, 1, 40)
    for bend in np.random.default_rng(0).uniform(-110, 110, 14):
        _stroke(
            sheet, 140 + 310j + bend * along**2 - (260 - abs(bend)) * 1j * along, _GREEN, 3, pixels_per_mm
        )
    return sheet


def blade_mask(leaf, shape):
    """Over a frame of that shape, which shows the whole sheet."""
    outline = _fixed(leaf.outline, shape[0] / SHEET[1])
    return cv2.fillPoly(np.zeros(shape, np.uint8), [outline], 1, shift=4) > 0


def _paper(pixels_per_mm, seed):
    """Only the label of the demo's sheet."""
    paper = draw_empty_sheet(4 * seed)
    paper[20:760, 16:-18] = paper[900:-16, 16:390] = paper[25, 20]
    return cv2.resize(paper, [round(side * pixels_per_mm) for side in SHEET], interpolation=cv2.INTER_CUBIC)


def _stroke(sheet, points, colour, width, pixels_per_mm):
    thickness = max(1, round(width * pixels_per_mm))
    cv2.polylines(sheet, [_fixed(np.array(points), pixels_per_mm)], False, colour, thickness, cv2.LINE_AA, 4)


def _fixed(points, pixels_per_mm):
    return (16 * (pixels_per_mm * _pairs(points) - 0.5)).round().astype(np.int32)


def _pairs(points):
    return np.stack([points.real, points.imag], axis=1)


@cache
def scan(*codes, seed=0, leaves=SHOOT[:2], ruler=True):
    """A JPEG at 4 pixels to the millimetre, with these barcodes from the top down. A URL is a QR code."""
    sheet = draw_shoot(leaves, ruler=ruler, seed=seed)
    for place, text in enumerate(codes):
        kind = "QRCode" if text.startswith("http") else "Code128"
        sheet = with_barcode(sheet, text, kind, (330, 1410 + 150 * place), 2)
    return cv2.imencode(".jpg", sheet[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()
