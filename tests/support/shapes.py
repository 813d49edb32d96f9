"""Shapes and textures whose measurements are known."""

import cv2
import numpy as np

from leafcore.images.drawing import draw_leaf, draw_mask
from leafcore.specimen import Specimen


def axes(degrees=0.0, side=500, shift=(0.0, 0.0)):
    """Coordinates along and across an axis through the middle of the frame, turned clockwise."""
    y, x = np.mgrid[:side, :side] - (side / 2 - 0.7)
    turned = (x - shift[0] + 1j * (y - shift[1])) * np.exp(-1j * np.radians(degrees))
    return turned.real, turned.imag


def ellipse(a, b, degrees=0.0):
    along, across = axes(degrees)
    return (along / a) ** 2 + (across / b) ** 2 <= 1


def rectangle(length, width, degrees=0.0):
    along, across = axes(degrees)
    return (abs(along) <= length / 2) & (abs(across) <= width / 2)


def blade(radius=130.0, degrees=0.0, shift=(0.0, 0.0)):
    """A lobed, lopsided outline with one clear tip."""
    along, across = axes(degrees, shift=shift)
    turn = np.arctan2(across, along)
    tip = 0.35 * np.exp(-abs(turn) * 5)
    edge = 0.75 + 0.2 * np.cos(2 * turn) + 0.08 * np.sin(3 * turn) + 0.05 * np.cos(5 * turn) + tip
    return np.hypot(along, across) <= radius * edge


def texture(height, width):
    """Colour with waves and grain, from integers alone so that it is the same on every machine."""
    y, x = np.mgrid[:height, :width]
    grain = (x * x * 31 + y * y * 17 + x * y * 7) % 101 // 4
    waves = abs((x + 2 * y) % 60 - 30) + abs((3 * x - y) % 14 - 7) * 2
    return np.dstack([30 + waves + grain, 80 + 2 * waves + grain // 2, 20 + grain * 2]).astype(np.uint8)


def on_white(mask):
    return np.where(mask[..., None], texture(*mask.shape), 255).astype(np.uint8)


def scan(species, seed, suffix=".jpg", paper=255):
    """The file of a drawn leaf on even paper, which the papers' thresholds need."""
    image = np.where(draw_mask(species, seed, 160)[..., None], draw_leaf(species, seed, 160), paper)
    return cv2.imencode(suffix, image.astype(np.uint8)[..., ::-1])[1].tobytes()


def specimen_of(mask):
    return Specimen(on_white(mask), mask)


def grey_specimen(grey):
    return Specimen(np.dstack([grey] * 3).astype(np.uint8), np.ones(np.shape(grey), bool))
