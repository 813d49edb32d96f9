"""A close look at one run of marks: whether they could be a ruler's, and which of them are longer."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.images.strips import Strip

MANY_STEPS = 20
"""So many even steps are no accident, however blurred."""

# How much of the typical interval's pattern the others repeat: at least, and in what is surely print.
_LEAST_LIKENESS, _EXACT_TICKS, _EXACT_BLOCKS = 0.5, 0.8, 0.9
_STRAIGHT, _MOST_SLANT = 0.015, 0.12
# A mark ends where it has this share of its contrast left.
_FADED = 0.35
_FINEST_TENTHS = 24
_FEW_MARKS, _FEWEST_IN_WEAVE = 8, 16


@dataclass(frozen=True)
class Run:
    """`count` marks from the place `start`, each a `step` from the last. Places and steps are x + iy.

    `sign` is -1 for dark marks, and `scatter` the RMS distance from even spacing, in pixels.
    """

    start: complex
    step: complex
    count: int
    width: float
    sign: float
    scatter: float
    blocks: bool

    def turned(self, slant: float) -> Run:
        """About its middle, so that it is square to marks that leant by that tangent."""
        step = self.step / complex(1, -slant)
        return replace(self, start=self.start + (self.step - step) * (self.count - 1) / 2, step=step)


@dataclass(frozen=True)
class Graduation:
    """`steps` equal intervals from the place `start`: between ticks, or of dark and light blocks.

    `groups` tells which ticks are longer: (5, 2) if every fifth is, and every second of those longer still.
    The first of the longest is `first_long` steps from the start. `error` is the step's standard error, as a
    share of it. It is `exact` if it is as even and as sharp as only print can be, and `decimal` if a step, at
    least, is divided in ten.
    """

    start: complex
    step: complex
    steps: int
    groups: tuple[int, ...]
    first_long: int
    error: float
    exact: bool
    decimal: bool

    @property
    def spacing(self) -> float:
        return abs(self.step)

    @property
    def direction(self) -> complex:
        return self.step / self.spacing

    @property
    def end(self) -> complex:
        return self.start + self.steps * self.step


def is_even(scatter: Array | float, period: Array | float) -> Mask:
    """Whether marks lie as near to even steps as printed ones do."""
    return np.less(scatter, 0.15 + 0.008 * period)


def examine(grey: Array, run: Run, row_height: int, may_turn: bool = True) -> Graduation | None:
    """None unless the marks are alike, stand square to their row, and end, which ruled lines do not."""
    period, side = abs(run.step), max(grey.shape)
    along, margin = run.step / period, math.ceil(period / 2) + 1
    centres = margin + period * np.arange(run.count)

    def ink(reach: int) -> Array:
        strip = Strip(
            run.start - complex(margin, reach) * along, along, centres[-1] + margin + 1, 2 * reach + 1
        )
        return np.multiply(strip.cut(grey), run.sign, dtype=np.float32)

    likeness = _likeness(ink(row_height // 2).mean(axis=0), centres, run)
    if likeness < _LEAST_LIKENESS:
        return None
    around = ink(
        round(
            np.clip(12 * period, 0.012 * side, max(period, (0.1 if run.count > _FEW_MARKS else 0.04) * side))
        )
    )
    beside = period / 2 if run.blocks else min(period / 2, run.width + 1)
    contrast = _at(around, centres) - np.maximum(_at(around, centres - beside), _at(around, centres + beside))
    typical = np.median(contrast, axis=1)
    if typical[len(typical) // 2] <= 0:
        return None
    top, bottom = _extent(typical > _FADED * typical[len(typical) // 2])
    slant = _slant(around[top:bottom])
    if not 2 <= bottom - top < len(around) or abs(slant) > _MOST_SLANT:
        return None

    if not run.blocks and bottom - top < 1.3 * run.width:
        return None  # Dots or holes.
    if may_turn and abs(slant) > _STRAIGHT:
        # The row crossed the ruler aslant, and so ran off some of its marks.
        return examine(grey, run.turned(slant), row_height, False) or examine(grey, run, row_height, False)

    # Cloth and perforated tables repeat beside the marks, and the ruled lines of a label go on.
    repeats = _repeats(around, period, slice(top, bottom))
    if run.count > _FEWEST_IN_WEAVE and repeats.sum() > max(3 * (bottom - top), 0.25 * len(around)):
        return None
    first, last = _extent(repeats) if run.blocks or run.count > _FEW_MARKS else (0, int(repeats.sum()))

    step = run.step / math.hypot(1, slant)
    error = max(run.scatter, 0.08) * math.sqrt(12 / (run.count**3 - run.count)) / period
    even = bool(is_even(run.scatter, period)) and bottom - top < 1.4 * period and last - first < 2 * period
    grouping: tuple[tuple[int, ...], int] = (), 0
    if run.blocks:
        start, step, steps = run.start - step / 4, step / 2, 2 * run.count - 1
        exact = even and likeness > _EXACT_BLOCKS
    else:
        start, steps = run.start, run.count - 1
        exact = even and likeness > _EXACT_TICKS and run.width < period / 4
        own = contrast[top:bottom].mean(axis=0)
        grouping = group_ticks(contrast / np.maximum(own, 0.4 * np.median(own) + 1e-6))
    return Graduation(
        start, step, steps, *grouping, error, exact, exact and _is_decimal(grey, start, step, steps)
    )


def _repeats(around: Array, period: float, own: slice) -> Mask:
    """Which rows rise and fall with the marks' period, in step with them or not."""
    turns = 2 * np.pi / period * np.arange(around.shape[1], dtype=np.float32)
    waves = np.stack([np.cos(turns), np.sin(turns)], axis=1)
    strengths = np.linalg.norm(around @ (waves - waves.mean(axis=0)), axis=1)
    repeats: Mask = strengths > 0.3 * np.median(strengths[own])
    return repeats


def _is_decimal(grey: Array, start: complex, step: complex, steps: int) -> bool:
    """Many rulers show millimetres in their first centimetre alone, which then is no part of the run."""
    spacing = abs(step)
    if spacing < _FINEST_TENTHS:
        return False
    along, reach, samples = step / spacing, round(spacing), round(spacing)
    strip = Strip(start - 2 * step - 1j * reach * along, step / samples, (steps + 4) * samples, 2 * reach)
    cells = cv2.blur(strip.cut(grey).astype(np.float32), (1, 3)).reshape(2 * reach, -1, samples)
    # From three cycles a step upwards: the light and the blocks themselves make the slower ones.
    power = np.abs(np.fft.rfft(cells)[..., 3:]) ** 2
    tenfold = power[..., 7::10].sum(axis=-1)
    plain = (power.argmax(axis=-1) == 7) & (tenfold > 0.5 * power.sum(axis=-1)) & (tenfold > samples**2)
    return bool(plain.sum(axis=0).max() >= max(3, 0.1 * spacing))


def group_ticks(contrast: Array) -> tuple[tuple[int, ...], int]:
    """`groups` and `first_long`, from each tick's contrast in each row: (rows, ticks), 1 where it is plain.

    >>> lengths = np.array([4, 4, 9, 4, 4, 4, 4, 6, 4, 4] * 3)
    >>> group_ticks(np.abs(np.arange(-10, 11))[:, None] < lengths)
    ((5, 2), 2)
    """
    groups, first, stride, contrast = [], 0, 1, contrast.astype(np.float32)
    while grouping := _longer_ticks(contrast):
        size, offset = grouping
        groups.append(size)
        first, stride, contrast = first + stride * offset, stride * size, contrast[:, offset::size]
    return tuple(groups), first


def _longer_ticks(contrast: Array) -> tuple[int, int] | None:
    """Every how many ticks one is longer, and the first such."""
    for size in (2, 4, 5, 8, 10):
        if contrast.shape[1] <= 2 * size:
            break
        # Most ticks of a class have its length. The few longer ones belong to a higher level.
        classes = [np.sort(contrast[:, first::size], axis=1) for first in range(size)]
        extents = np.array([_extent(own[:, (own.shape[1] - 1) * 2 // 5] > _FADED) for own in classes])
        lengths = extents[:, 1] - extents[:, 0]
        *_, second, longest = np.argsort(lengths)
        if lengths[longest] < 1.1 * lengths[second] + 1 or not lengths[second]:
            continue
        rows = np.setdiff1d(np.arange(*extents[longest]), np.arange(*extents[second]))
        reached = contrast[rows].mean(axis=0) > _FADED
        others = np.delete(reached, np.s_[longest::size])
        if reached[longest::size].mean() > 0.75 and others.mean() < 0.15:
            return size, int(longest)
    return None


def _extent(present: Array) -> tuple[int, int]:
    """The unbroken stretch of set rows around the middle one."""
    middle = len(present) // 2
    above, below = np.append(present[:middle][::-1], False), np.append(present[middle:], False)
    return middle - int(above.argmin()), middle + int(below.argmin())


def _at(rows: Array, places: Array) -> Array:
    left = places.astype(int)
    between: Array = rows[:, left] + (rows[:, left + 1] - rows[:, left]) * (places - left).astype(np.float32)
    return between


def _likeness(profile: Array, centres: Array, run: Run) -> float:
    """Letters and colour patches are evenly spaced too, but each looks different."""
    period = abs(run.step)
    phases = np.linspace(-period / 2, period / 2, max(6, round(period)), endpoint=False)
    cells = np.interp(centres[:, None] + phases, np.arange(len(profile)), profile)
    if not run.blocks and run.count > MANY_STEPS:
        # The light changes along a whole ruler, and fine ticks fade where they fall between pixels.
        cells -= cells.mean(axis=1, keepdims=True)
        cells /= cells.std(axis=1, keepdims=True) + 1e-6
    typical = np.median(cells, axis=0)
    # A slanting edge, sampled along a row, rises and falls too. Blocks are flat.
    if (
        run.blocks
        and np.mean(np.abs(typical - (typical.max() + typical.min()) / 2) < np.ptp(typical) / 4) > 0.28
    ):
        return 0.0
    # Beyond its first and last marks, the ruler may end.
    for end, outside in ((0, phases < -run.width / 2 - 2), (-1, phases > run.width / 2 + 2)):
        cells[end, outside] = typical[outside]
    misfits = np.sort(((cells - typical) ** 2).mean(axis=1))
    return float(1 - misfits[int(0.7 * len(misfits))] / (typical.var() + 1e-6))


def _slant(marks: Array) -> float:
    """The tangent of the angle by which the marks lean."""
    if len(marks) < 6:
        return 0.0
    across, down = (cv2.Scharr(marks, cv2.CV_32F, *order)[2:-2] for order in ((1, 0), (0, 1)))
    return float((across * down).sum() / ((across**2).sum() + 1e-6))
