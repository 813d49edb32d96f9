"""Which length a graduation's step is. Its subdivisions tell, or else the size that a sheet can have."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from operator import mul

from leafcore.sheets.scale.marks import MANY_STEPS, Graduation

INCH = 25.4
# The lengths, in millimetres, that each system marks on rulers.
_METRIC = (0.5, 1.0, 2.0, 5.0, 10.0, 50.0, 100.0)
_HALVES = tuple(INCH / parts for parts in (32, 16, 8, 4, 2, 1))
_TENTHS = (INCH / 10, INCH / 2, INCH)
# The longer side of any picture of a plant, and of a sheet's paper.
_FRAME_MM, _SHEET_MM = (20, 1000), (350, 560)
# Marks of one length have less room, so that half-inches do not pass for centimetres, nor 2 cm for inches.
_CENTIMETRE_SHEET_MM, _INCH_SHEET_MM = (360, 530), (380, 500)
_AGREEMENT = 0.03
_FEWEST_STEPS = 5


@dataclass(frozen=True)
class Reading:
    """A guess at the scale, with the graduations of one ruler that bear it out and their steps in mm.

    `metric` and `inches` are all the lengths that those mark.
    """

    pixels_per_mm: float
    steps: dict[Graduation, float]
    metric: frozenset[float]
    inches: frozenset[float]

    @property
    def support(self) -> float:
        """Tenths of an inch look just like millimetres, and are far rarer."""
        rare = INCH / 10 in self.inches or 100 in self.metric
        return len(self.metric) + len(self.inches) - rare / 2

    @property
    def is_proven(self) -> bool:
        """Whether the ruler says so by itself: it shows a whole unit with its parts, or two systems."""
        if {1, 10} <= self.metric or {INCH / 16, INCH} <= self.inches:
            return True
        if {INCH / 8, INCH} <= self.inches and self.is_long:
            return True
        both_units = 10 in self.metric and INCH in self.inches
        return both_units or (bool(self.metric and self.inches) and self.support >= 4)

    def outdoes(self, other: Reading) -> bool:
        """Whether it makes sense of the same marks, and of clearly more."""
        return self.support > other.support + 1 and not self.steps.keys().isdisjoint(other.steps)

    @property
    def is_long(self) -> bool:
        """Long enough to show it if every second of its inches were longer, and they were halves."""
        return any(graduation.steps * step > 3.9 * INCH for graduation, step in self.steps.items())

    @property
    def fits_only_sheets(self) -> bool:
        """Whether no photograph of a leaf could show these marks. None is 40 inches, but many are 17 cm."""
        if self.metric:
            return 10 in self.metric or {1, 5} <= self.metric or self.support >= 3
        return self.support >= 3 and self.is_long


def choose_reading(
    graduations: list[Graduation], frame: float, paper: Callable[[], float], is_sheet: Callable[[], bool]
) -> Reading | None:
    """None in any doubt. `frame` and `paper` are their longer sides in pixels."""
    readings = [
        reading
        for graduation in graduations
        if graduation.steps
        >= (_FEWEST_STEPS if graduation.exact else MANY_STEPS if graduation.groups else math.inf)
        for reading in _readings(graduation, graduations)
        if _FRAME_MM[0] < frame / reading.pixels_per_mm < _FRAME_MM[1]
    ]
    readings = [reading for reading in readings if not any(other.outdoes(reading) for other in readings)]
    fitting = [reading for reading in readings if _fits_sheet(reading, paper())]
    if proven := [reading for reading in readings if reading.is_proven]:
        most = max(reading.support for reading in proven)
        best = _best(
            [reading for reading in fitting if reading.is_proven and reading.support == most] or proven
        )
        if best is None or _fits_sheet(best, paper()):
            return best
        # A packet beside millimetres looks just like a sheet beside tenths of an inch.
        rivals = any(reading.support >= best.support - 1 for reading in fitting)
        return None if rivals and is_sheet() else best
    if plain := [reading for reading in fitting if reading.fits_only_sheets]:
        return _best(plain)
    inches = [
        reading for reading in fitting if INCH in reading.inches or {INCH / 16, INCH / 4} <= reading.inches
    ]
    return _best(inches) if inches and is_sheet() else None


def _fits_sheet(reading: Reading, paper: float) -> bool:
    alone = _CENTIMETRE_SHEET_MM if reading.metric else _INCH_SHEET_MM
    shortest, longest = _SHEET_MM if reading.support > 1 else alone
    return shortest < paper / reading.pixels_per_mm < longest


def _best(readings: list[Reading]) -> Reading | None:
    """That with the most support, unless one that disagrees has as much."""
    best = max(readings, key=lambda reading: (reading.support, -_error(reading.steps)))
    for other in readings:
        if other.support == best.support and abs(other.pixels_per_mm / best.pixels_per_mm - 1) > _AGREEMENT:
            return None
    return best


def _readings(graduation: Graduation, everything: list[Graduation]) -> Iterator[Reading]:
    # Any few marks fit some length.
    telling = (other for other in everything if other.exact or other.steps >= MANY_STEPS)
    neighbours = {other: _meanings(other) for other in telling if _on_one_ruler(graduation, other)}
    for length, _ in _meanings(graduation):
        scale = graduation.spacing / length
        steps: dict[Graduation, float] = {}
        marked: set[float] = set()
        for other, meanings in neighbours.items():
            tolerance = 0.004 + 3 * (graduation.error + other.error)
            for step, levels in meanings:
                if abs(other.spacing / step / scale - 1) < tolerance:
                    steps[other] = step
                    marked |= levels
        # Another row of the same ticks may show longer or shorter ones, for which this length leaves no room.
        refuted = any(
            meanings and other not in steps and _has_level(other, graduation.spacing)
            for other, meanings in neighbours.items()
        )
        if steps and not refuted:
            # The two edges of an old ruler can differ by a percent.
            metric = [other for other, step in steps.items() if step in _METRIC]
            weights = {other: other.error**-2 for other in metric or steps}
            mean = sum(other.spacing / steps[other] * weight for other, weight in weights.items()) / sum(
                weights.values()
            )
            yield Reading(mean, steps, frozenset(marked & set(_METRIC)), frozenset(marked - set(_METRIC)))


def _has_level(graduation: Graduation, spacing: float) -> bool:
    levels = accumulate(graduation.groups, mul, initial=1)
    return any(abs(graduation.spacing * times / spacing - 1) < 0.01 for times in levels)


def _meanings(graduation: Graduation) -> list[tuple[float, set[float]]]:
    """Each length that a step can be, with all that the graduation then marks."""
    return _ladders((*[0.1] * graduation.decimal, *accumulate(graduation.groups, mul, initial=1)))


@cache
def _ladders(multiples: tuple[float, ...]) -> list[tuple[float, set[float]]]:
    ladders = []
    for system in (_METRIC, _HALVES, _TENTHS):
        for step in system:
            levels = {level for level in system for times in multiples if math.isclose(level, step * times)}
            if len(levels) == len(multiples) and (system is not _TENTHS or INCH / 10 in levels):
                ladders.append((step, levels))
    return ladders


def _on_one_ruler(one: Graduation, other: Graduation) -> bool:
    along, length = one.direction, max(abs(one.end - one.start), abs(other.end - other.start))
    apart = (other.start + other.end - one.start - one.end) / 2 / along
    parallel = abs((other.step / along).imag) < 0.05 * other.spacing
    return parallel and abs(apart.imag) < 0.6 * length and abs(apart.real) < 2 * length


def _error(steps: dict[Graduation, float]) -> float:
    return min(graduation.error for graduation in steps)
