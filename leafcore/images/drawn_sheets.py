"""Synthetic herbarium sheets of the invented species, for the demo and the tests."""

from collections.abc import Iterator

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.images.drawing import draw_leaf, draw_mask

type _Colour = tuple[int, ...]

HEIGHT, WIDTH = 1000, 700
_LEAVES = ((40, 130, 300), (310, 170, 270), (70, 450, 280))
_PAPERS = ((246, 243, 235), (226, 212, 180), (214, 220, 222), (252, 252, 250))
_FRAMES = ((14, 14, 16), (150, 110, 70), (70, 72, 76))
_INKS = ((25, 25, 30), (70, 50, 150), (190, 50, 60))
_WORDS = ("Flora", "of", "Herbarium", "leg.", "det.", "1927", "meadow", "alt.", "No. 4418", "river", "shade")


def draw_sheet(species: str, seed: int, herbarium: int | None = None) -> Array:
    """A (1000, 700, 3) uint8 sheet. `herbarium` seeds all but the plant, and follows `seed` by default."""
    sheet = draw_empty_sheet(seed if herbarium is None else herbarium)
    for box, leaf, mask in _leaves(species, seed):
        sheet[box][mask] = leaf[mask]
    return sheet


def draw_sheet_mask(species: str, seed: int) -> Mask:
    """The pixels of the plant in `draw_sheet`."""
    plant = np.zeros((HEIGHT, WIDTH), bool)
    for box, _, mask in _leaves(species, seed):
        plant[box] |= mask
    return plant


def draw_empty_sheet(herbarium: int) -> Array:
    """Paper with a frame, label, stamp, barcode, ruler and colour chart."""
    random = np.random.default_rng(herbarium)
    sheet = np.full((HEIGHT, WIDTH, 3), _FRAMES[herbarium % len(_FRAMES)], np.uint8)
    sheet[18:-14, 14:-16] = _PAPERS[herbarium % len(_PAPERS)]
    _draw_label(sheet, 400 + int(random.integers(20)), 770 + int(random.integers(20)), random)
    _draw_stamp(sheet, 540 + int(random.integers(60)), 90, _INKS[herbarium % len(_INKS)])
    for x in range(60, 170, 5):
        sheet[920:955, x : x + random.integers(1, 5)] = 20
    draw_ruler(sheet, 625, 250 + int(random.integers(100)))
    left = 50 + random.integers(150)
    sheet[40:112, left : left + 208] = 30
    for row, column in np.ndindex(2, 6):
        y, x = 44 + 34 * row, left + 4 + 34 * column
        sheet[y : y + 30, x : x + 30] = random.integers(30, 240, 3)
    return sheet


def draw_ruler(image: Array, x: int, y: int, ground: int = 30, ink: int = 235) -> None:
    """Upright, with its top left corner at that place."""
    image[y : y + 300, x : x + 42] = ground
    for tick in range(29):
        image[y + 8 + 10 * tick : y + 10 + 10 * tick, x + 4 : x + (22 if tick % 5 == 0 else 13)] = ink
        if tick % 5 == 0:
            _write(image, str(tick // 5), x + 26, y + 14 + 10 * tick, (ink,) * 3)


def _leaves(species: str, seed: int) -> Iterator[tuple[tuple[slice, slice], Array, Mask]]:
    for index, (x, y, size) in enumerate(_LEAVES):
        drawn = species, len(_LEAVES) * seed + index, size
        yield np.s_[y : y + size, x : x + size], draw_leaf(*drawn), draw_mask(*drawn)


def _draw_label(sheet: Array, x: int, y: int, random: np.random.Generator) -> None:
    sheet[y : y + 180, x : x + 250] = 250
    cv2.rectangle(sheet, (x + 4, y + 4), (x + 245, y + 175), _INKS[0])
    for line in range(8):
        _write(sheet, " ".join(random.choice(_WORDS, 5))[:30], x + 12, y + 24 + 20 * line, _INKS[0])


def _draw_stamp(sheet: Array, x: int, y: int, ink: _Colour) -> None:
    for radius in (48, 36):
        cv2.circle(sheet, (x, y), radius, ink, 2, cv2.LINE_AA)
    _write(sheet, "HERB.", x - 20, y + 4, ink)


def _write(image: Array, text: str, x: int, y: int, ink: _Colour) -> None:
    cv2.putText(image, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.42, ink, 1, cv2.LINE_AA)
