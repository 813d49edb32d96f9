"""Searches a frame for graduations: rows of like marks at even steps."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from leafcore.arrays import Array
from leafcore.images.strips import Strip
from leafcore.sheets.scale.edges import strips_along_lines
from leafcore.sheets.scale.marks import MANY_STEPS, Graduation, Run, examine, is_even
from leafcore.sheets.scale.runs import (
    BLOCKS,
    CONTRAST,
    COUNT,
    PERIOD,
    ROW,
    SCATTER,
    SIGN,
    START,
    find_runs,
)

# Rows are searched this share of the frame's longer side apart: 0.6 mm on a sheet.
_ROW_HEIGHT = 1 / 700
# As shares of the same.
_SHORTEST_RUN, _LONGEST_RULER, _BROAD = 0.045, 0.8, 0.14
_MOST_EXAMINED, _LONG_RUN = 30, 16
_FIRST_STRIPS, _MOST_BROAD, _MOST_FOLLOWED = 32, 8, 2
_TRIES_HERE, _TRIES_ANYWHERE = 2, 5


def find_graduations(grey: Array) -> Iterator[list[Graduation]]:
    """Those of a uint8 frame, in any direction: first from a quick search, and then from a closer one too.

    Some may be no ruler's.
    """
    side, row_height = max(grey.shape), max(1, round(_ROW_HEIGHT * max(grey.shape)))
    strips = strips_along_lines(grey)
    found = [_runs_in(grey, strip, row_height) for strip in strips[:_FIRST_STRIPS]]
    # Ticks that are printed on the paper, along its side, have no edge to be found by.
    height, width = grey.shape
    for whole in (Strip(0, 1, width, height), Strip(width - 1, 1j, height, width)):
        found.append(_runs_in(grey, whole, 4 * row_height))
    yield (graduations := _examined(grey, found, row_height))

    # A broad ruler may show only the edge that is far from its ticks.
    broad = [strip.widened(_BROAD * side) for strip in strips if strip.length < _LONGEST_RULER * side]
    found = [_runs_in(grey, strip, row_height) for strip in broad[:_MOST_BROAD] + strips[_FIRST_STRIPS:]]
    graduations = graduations + (_examined(grey, found, row_height) if found else [])
    for strip in islice(_around(graduations, side), _MOST_FOLLOWED):
        finer = max(1, row_height // 2)
        graduations += _examined(grey, [_runs_in(grey, strip, finer)], finer)
    yield graduations


def _around(graduations: list[Graduation], side: int) -> Iterator[Strip]:
    """Where the rest of a ruler would be, if one of these is part of it."""
    searched: list[complex] = []
    for graduation in sorted(graduations, key=lambda graduation: not (graduation.exact or graduation.groups)):
        middle, along = (graduation.start + graduation.end) / 2, graduation.direction
        if all(abs(middle - other) > _BROAD * side for other in searched):
            searched.append(middle)
            length = _LONGEST_RULER * side
            yield Strip(middle - length / 2 * along, along, length, 0).widened(_BROAD * side)


def _runs_in(grey: Array, strip: Strip, row_height: int) -> tuple[Array, Array, Array]:
    """The runs of a strip, with their starts and steps in the frame."""
    runs = find_runs(strip.cut(grey, every=row_height))
    starts = strip.corner + (runs[:, START] + 1j * row_height * runs[:, ROW]) * strip.along
    return runs, starts, runs[:, PERIOD] * complex(strip.along)


def _examined(grey: Array, found: list[tuple[Array, Array, Array]], row_height: int) -> list[Graduation]:
    """Each row that crosses a graduation gives a run, so the best stands for those beside it."""
    runs, starts, steps = map(np.concatenate, zip(*found, strict=True))
    # Chance gives many runs that are short and uneven.
    telling = (runs[:, COUNT] > MANY_STEPS) | is_even(runs[:, SCATTER], runs[:, PERIOD])
    telling &= runs[:, COUNT] * runs[:, PERIOD] > _SHORTEST_RUN * max(grey.shape)
    runs, starts, steps = runs[telling], starts[telling], steps[telling]
    edges = np.minimum(runs[:, COUNT] * (1 + runs[:, BLOCKS]), _LONG_RUN) + runs[:, COUNT] / 10
    promise = (edges - 2) * np.log(runs[:, PERIOD] / (2 * runs[:, SCATTER] + 0.3))
    middles = starts + steps * (runs[:, COUNT] - 1) / 2
    tries_here, tries_anywhere = np.full(len(runs), _TRIES_HERE), np.full(len(runs), _TRIES_ANYWHERE)
    graduations, looks = [], 0
    for best in np.lexsort((-runs[:, CONTRAST], -promise.round())).tolist():
        if min(tries_here[best], tries_anywhere[best]) <= 0:
            continue
        if (looks := looks + 1) > _MOST_EXAMINED:
            break
        _, sign, _, period, count, width, _, scatter, blocks = runs[best].tolist()
        run = Run(complex(starts[best]), complex(steps[best]), int(count), width, sign, scatter, bool(blocks))
        if graduation := examine(grey, run, row_height):
            graduations.append(graduation)

        alike = np.abs(np.abs((steps / run.step).real) - 1) < 0.03
        apart = (middles - middles[best]) * period / run.step
        beside = alike & ((runs[:, SIGN] == sign) | run.blocks) & (np.abs(apart.real) < period * count / 2)
        settled = graduation and (graduation.exact or len(graduation.groups) > 1)
        tries_here[beside & (np.abs(apart.imag) < 8 * row_height)] -= _TRIES_HERE if settled else 1
        tries_here[beside & (np.abs(apart.imag) < row_height / 2)] = 0
        # A woven table gives the same run everywhere.
        tries_anywhere[alike] -= 1
    return graduations
