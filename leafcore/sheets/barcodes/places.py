"""Where a barcode may be: sharp edges that all run one way, or a patch that is half ink."""

import cmath
from collections.abc import Iterator

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.images.morphology import SQUARE, halve, halved_to
from leafcore.images.strips import Strip

_SEARCH_SIDE = 2000
# A frame is this many cells long, so that on a sheet each is about 2 mm.
_CELLS, _FEWEST_CELLS = 220, 10
# Contrast is the RMS gradient as a share of the paper's brightness.
_LEAST_BARS, _LEAST_MOSAIC = 0.07, 0.12
_ALIGNED, _DENSE = 0.7, 0.55
_LONGEST, _LARGEST_MOSAIC = 70, 40
_INK = (0.22, 0.7)


def find_places(grey: Array) -> tuple[list[Strip], list[Strip]]:
    """Those for bars and those for square codes in a uint8 frame, the likeliest first."""
    small, zoom = halved_to(grey, _SEARCH_SIDE)
    # Coarse print has too few edges to a fine cell.
    grids = Cells(small, zoom, _CELLS), Cells(halve(small), 2 * zoom, _CELLS // 2)
    bars = [place for cells in grids for place in _bar_places(grey, cells)]
    mosaics = [place for cells in grids for place in _mosaic_places(cells)]
    return _ranked(bars), _ranked(mosaics)


def _ranked(places: list[tuple[float, Strip]]) -> list[Strip]:
    return [strip for _, strip in sorted(places, key=lambda place: -place[0])]


def _bar_places(grey: Array, cells: Cells) -> Iterator[tuple[float, Strip]]:
    """Turned so that the bars stand upright, with room for the blank at either end."""
    bars = np.sqrt(np.abs(cells.grain))
    aligned = np.abs(cells.grain) > _ALIGNED * cells.contrast**2
    for members in _patches((bars > _LEAST_BARS) & aligned & (cells.density > _DENSE)):
        places = cells.places(members)
        along = _across_bars(grey, places[np.abs(places - places.mean()).argmin()], cells.side)
        own = places / along
        length, height = np.ptp(own.real) + cells.side, np.ptp(own.imag) + cells.side
        if max(3 * cells.side, 0.7 * height) < length < _LONGEST * cells.side:
            margin = 0.3 * length + 6 * cells.side
            corner = complex(own.real.min() - margin, own.imag.min() - cells.side) * along
            promise = np.median(bars[members]) * min(len(own), 40) ** 0.5
            yield float(promise), Strip(corner, along, length + 2 * margin, height + cells.side)


def _across_bars(grey: Array, middle: complex, reach: int) -> complex:
    """Taken at full size, as fine bars seem to run another way in a small copy."""
    top, left = (max(0, int(at) - reach) for at in (middle.imag, middle.real))
    patch = grey[top : top + 2 * reach, left : left + 2 * reach]
    gradient = cv2.Scharr(patch, cv2.CV_32F, 1, 0) + 1j * cv2.Scharr(patch, cv2.CV_32F, 0, 1)
    return cmath.rect(1, cmath.phase(np.square(gradient).sum()) / 2)


def _mosaic_places(cells: Cells) -> Iterator[tuple[float, Strip]]:
    """The decoder finds a square code at any angle."""
    mixed = np.sqrt(np.maximum(cells.contrast**2 - np.abs(cells.grain), 0))
    inked = (cells.ink > _INK[0]) & (cells.ink < _INK[1])
    for members in _patches((mixed > _LEAST_MOSAIC) & inked & (cells.density > 0.7 * _DENSE)):
        own = cells.places(members)
        width, height = np.ptp(own.real) + cells.side, np.ptp(own.imag) + cells.side
        if max(width, height) < _LARGEST_MOSAIC * cells.side:
            margin = 4 * cells.side
            corner = complex(round(own.real.min() - margin), round(own.imag.min() - margin))
            squareness = len(own) * cells.side**2 / max(width, height) ** 2
            promise = (
                np.median(mixed[members] * cells.density[members]) * (min(len(own), 25) * squareness) ** 0.5
            )
            yield float(promise), Strip(corner, 1, width + 2 * margin, height + 2 * margin)


class Cells:
    """A grid, `count` cells long, over a copy `zoom` times smaller than the frame, in which `side` is.

    `grain` is the mean square of the gradient as x + iy, so that edges cancel unless they are parallel.
    `density` is about the share of a cell's pixels that are edge: low for a stalk or a rule.
    `ink` is the share of the paper's light that is lost.
    """

    def __init__(self, small: Array, zoom: int, count: int) -> None:
        side = max(1, min(max(4, round(max(small.shape) / count)), *small.shape))
        rows, columns = (length // side for length in small.shape)
        small = small[: rows * side, : columns * side]

        def means(values: Array) -> Array:
            return cv2.resize(values, (columns, rows), interpolation=cv2.INTER_AREA).astype(np.float32)

        # Differences of neighbours: a wider kernel is blind to bars that are a pixel wide.
        blocks = np.pad(small, (0, 1), "edge").astype(np.float32)
        falling, rising = blocks[1:, 1:] - blocks[:-1, :-1], blocks[:-1, 1:] - blocks[1:, :-1]
        first, second, both = means(falling * falling), means(rising * rising), means(falling * rising)
        paper = cv2.dilate(means(small), SQUARE, iterations=3) + 20
        self.side = side * zoom
        self.grain: Array = (both + 0.5j * (first - second)) / paper**2
        self.contrast: Array = np.sqrt((first + second) / 2) / paper
        self.density: Array = means(cv2.magnitude(falling, rising)) ** 2 / (first + second + 1e-3)
        self.ink: Array = 1 - (means(small) + 20) / paper

    def places(self, members: tuple[Array, Array]) -> Array:
        """The centres of some cells, as x + iy in the frame."""
        rows, columns = members
        return np.multiply(columns + 0.5 + 1j * (rows + 0.5), self.side)


def _patches(chosen: Mask) -> Iterator[tuple[Array, Array]]:
    """The rows and columns of each group of chosen cells."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(
        cv2.dilate(chosen.view(np.uint8), np.ones((2, 2), np.uint8))
    )
    for number, (x, y, width, height, count) in enumerate(stats.tolist()):
        if number and count >= _FEWEST_CELLS:
            box = np.s_[y : y + height, x : x + width]
            rows, columns = np.nonzero((labels[box] == number) & chosen[box])
            yield rows + y, columns + x
