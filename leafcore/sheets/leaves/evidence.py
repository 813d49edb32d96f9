"""What speaks for or against a blade being one whole leaf."""

import math
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from scipy.ndimage import maximum_filter1d

from leafcore.arrays import Array, Mask
from leafcore.images.morphology import SQUARE, to_complex
from leafcore.shape.outline import as_pairs, smoothed
from leafcore.sheets.leaves.tissue import Tissue

_HEADINGS = np.exp(1j * np.pi * np.arange(60) / 60)
# An edge is this many times as strong as the blade's own texture, and at least the second.
_EDGE, _FAINTEST_EDGE = 2.5, 0.5
# How far beyond its outline a blade may go on, past a mounting strip, in pixels.
_GAPS = np.array([4, 8, 12, 17])
_BROAD = 5
# The flanks lie further than this share of the width from the midline.
_FLANK = 0.2
# A clear hollow, as a share of the square root of the area.
_SINUS = 0.06
# A sharp turn in radians, and the slenderness of a blade whose midline is beyond doubt.
_SHARP, _LONG = 0.95, 1.45
# A mounting strip is at least so much lighter than the blade.
_PALER = 22


@dataclass(frozen=True)
class Evidence:
    """Measures of a blade. Those that have no unit are shares of its outline, its width or its area."""

    area: int
    centre: complex
    midline: complex
    """The direction, as x + iy, about which the blade is most nearly its own mirror image."""
    colour: Array
    slenderness: float
    asymmetry: float
    """What its mirror image does not cover."""
    boxiness: float
    """How much of its box it fills. A piece between two strips fills it all."""
    clipped: float
    """The longest straight side between two sharp corners. Scissors and folds leave such."""
    corner: float
    """The sharpest corner on its flanks, in radians."""
    bite: float
    """The deepest hollow in its flanks."""
    sinuses: int
    """How many clear hollows it has all round. Two leaves that overlap make two, and lobes make more."""
    hidden: float
    """Where it meets more of the plant, and not the paper."""
    continued: float
    """Across how much of its width the plant goes on beyond its ends."""
    holes: float
    mottling: float
    """How far its colours stray, in CIELAB units."""
    crossed: float
    """What of it lies on edges, such as those of other leaves."""
    grain: float
    """How much its lightness changes from pixel to pixel. It is high among needles and roots."""

    @property
    def half_width(self) -> float:
        """That of an ellipse of its area and slenderness, in pixels."""
        return math.sqrt(self.area / self.slenderness / math.pi)

    @property
    def is_hopeless(self) -> bool:
        """Whether it is needles, a heap or a stalk, whatever else speaks for it."""
        return self.grain > 19 or self.asymmetry > 0.25 or self.slenderness > 10


def weigh(blade: Mask, tissue: Tissue) -> Evidence:
    """`blade` is a mask over the `tissue`."""
    contour = max(
        cv2.findContours(blade.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len
    )
    filled = cv2.drawContours(np.zeros(blade.shape, np.uint8), [contour], -1, [1], cv2.FILLED)
    moments = cv2.moments(filled, binaryImage=True)
    area, points = int(moments["m00"]), smoothed(to_complex(contour), 1.4)
    centre = complex(moments["m10"], moments["m01"]) / area
    midline, asymmetry = _symmetry(filled, centre, moments)
    own = (points - centre) / midline
    length, width = np.ptp(own.real) + 1, np.ptp(own.imag) + 1
    flanks = np.abs(own.imag) >= _FLANK * np.ptp(own.imag)
    reach = max(4, len(points) // 40)
    ahead, behind = np.roll(points, -reach) - points, points - np.roll(points, reach)
    turns = np.angle(behind * np.conj(ahead))
    # A tip or a base is a sharp corner too, but lies at an end of the midline.
    sharp = (maximum_filter1d(turns, 2 * reach + 1, mode="wrap") > _SHARP) & (
        flanks | (length < _LONG * width)
    )
    hull = cv2.convexHull(as_pairs(points))
    hollows = _depths_within(to_complex(hull), points) / area**0.5
    deep = hollows > _SINUS

    inner = cv2.erode(blade.view(np.uint8), SQUARE, iterations=2)
    colour = np.median(tissue.lab[blade][:: 1 + area // 2000], axis=0)
    # A mounting strip is no part of the blade's pattern.
    strips = cv2.dilate(
        ((tissue.lab[..., 0] > colour[0] + _PALER) & (inner > 0)).view(np.uint8), SQUARE, iterations=3
    )
    if 4 * cv2.countNonZero(strips) < cv2.countNonZero(inner):
        inner = cv2.subtract(inner, strips)
    inside = tuple(at[:: 1 + area // 2000] for at in np.nonzero(inner if inner.any() else blade))
    edge = _EDGE * float(np.median(tissue.edges[inside])) + _FAINTEST_EDGE

    x, y = contour[:, 0].T
    others = tissue.plant & (filled == 0)
    # The frame's edge hides a leaf as another leaf does.
    covered = (
        cv2.dilate(others.view(np.uint8), SQUARE, borderType=cv2.BORDER_CONSTANT, borderValue=[1])[y, x] > 0
    )
    outwards = 1j * np.exp(1j * np.angle(ahead + behind))
    broad = others & (tissue.depth > min(_BROAD, width / 6))
    faced = _sampled(broad, points + outwards * _GAPS[:, None]).any(axis=0)
    sides = _straight_sides(points, area**0.5)
    return Evidence(
        area=area,
        centre=centre,
        midline=midline,
        colour=colour,
        slenderness=float(length / width),
        asymmetry=asymmetry,
        boxiness=float(area / (length * width)),
        clipped=max(length * (sharp[side[0]] and sharp[side[-1]]) for length, side in sides) / area**0.5,
        corner=float(turns[flanks].max()),
        bite=float(hollows[flanks].max()),
        sinuses=int(np.count_nonzero(deep & ~np.roll(deep, 1))),
        hidden=float(covered.mean()),
        continued=float(np.abs(own.imag - np.roll(own.imag, 1))[faced].sum() / width),
        holes=1 - np.count_nonzero(blade) / area,
        mottling=float(np.quantile(np.linalg.norm(tissue.lab[inside] - colour, axis=1), 0.75)),
        crossed=float((tissue.edges[inside] > edge + _FAINTEST_EDGE).mean()),
        grain=float(tissue.grain[inside].mean()),
    )


def _sampled(mask: Array, places: Array) -> Mask:
    """Its values at places that are x + iy. Beyond it there is nothing."""
    rows, columns = np.rint(places.imag).astype(int), np.rint(places.real).astype(int)
    within = (rows >= 0) & (rows < len(mask)) & (columns >= 0) & (columns < mask.shape[1])
    values: Mask = within & (mask[rows * within, columns * within] > 0)
    return values


def _symmetry(filled: Array, centre: complex, moments: dict[str, float]) -> tuple[complex, float]:
    """The midline, and the share of the blade that its mirror image does not cover."""
    step = max(1, int(moments["m00"] ** 0.5 / 24))
    points = np.argwhere(filled[::step, ::step]) @ (1j, 1) * step - centre
    # A long blade has its midline along its length. Half of one is symmetric too, but across.
    stretch = complex(moments["mu20"] - moments["mu02"], 2 * moments["mu11"]) / (
        moments["mu20"] + moments["mu02"]
    )
    headings = _HEADINGS[(stretch / _HEADINGS**2).real > -0.45]
    misses = 1 - _sampled(filled, np.conj(points) * headings[:, None] ** 2 + centre).mean(axis=1)
    return complex(headings[misses.argmin()]), float(misses.min())


def _straight_sides(points: Array, size: float) -> list[tuple[float, Array]]:
    """The length of each, and the positions of its points."""
    corners = to_complex(cv2.approxPolyDP(as_pairs(points), max(1.2, 0.015 * size), closed=True))
    starts = np.sort(np.abs(points - corners[:, None]).argmin(axis=1))
    sides = [
        np.arange(start, stop + 1) % len(points)
        for start, stop in pairwise([*starts, starts[0] + len(points)])
    ]
    return [(abs(points[side[-1]] - points[side[0]]), side) for side in sides]


def _depths_within(hull: Array, points: Array) -> Array:
    """How far each point lies within a convex polygon."""
    sides = np.exp(-1j * np.angle(np.roll(hull, -1) - hull))
    depths: Array = np.abs(((points[::2, None] - hull) * sides).imag).min(axis=1).repeat(2)[: len(points)]
    return depths
