"""Synthetic leaves of invented species, for the demo, the tests and a model's self-check."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.errors import InputError, suggest

_PAPER = (247, 245, 239)
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class _Form:
    """A leaf is one or more blades on a stalk. Lengths are in units of the longest blade."""

    colour: tuple[int, int, int]
    half_width: float
    widest_at: float
    pointedness: float
    petiole: float
    vein_pairs: int
    teeth: int = 0
    tooth_depth: float = 0.0
    rounded_teeth: bool = False
    basal_lobes: float = 0.0
    fan_pairs: int = 0
    leaflet_pairs: int = 0


_FORMS = {
    "Synthetica serrata": _Form((66, 122, 52), 0.28, 0.42, 0.95, 0.22, 10, teeth=22, tooth_depth=0.13),
    "Synthetica integra": _Form((48, 108, 62), 0.27, 0.52, 0.70, 0.14, 6),
    "Synthetica linearis": _Form((104, 138, 78), 0.09, 0.40, 0.90, 0.08, 14),
    "Fictophyllum cordatum": _Form(
        (88, 142, 48), 0.46, 0.34, 1.0, 0.45, 5, teeth=30, tooth_depth=0.04, basal_lobes=0.42
    ),
    "Fictophyllum lobatum": _Form(
        (96, 112, 42), 0.33, 0.62, 0.60, 0.10, 5, teeth=5, tooth_depth=0.48, rounded_teeth=True
    ),
    "Imaginaria palmata": _Form((142, 58, 48), 0.17, 0.48, 1.3, 0.60, 7, 18, 0.10, fan_pairs=3),
    "Imaginaria trifida": _Form((58, 116, 70), 0.31, 0.42, 1.0, 0.55, 5, 7, 0.12, fan_pairs=1),
    "Imaginaria pinnata": _Form((76, 128, 58), 0.20, 0.46, 0.80, 0.65, 6, 12, 0.10, leaflet_pairs=4),
}
SPECIES = tuple(_FORMS)


@dataclass(frozen=True)
class _Sketch:
    """Points are complex pixel positions. `unit` is the length of the longest blade in pixels."""

    outlines: list[Array]
    stalks: list[Array]
    veins: list[Array]
    unit: float


def draw_leaf(species: str, seed: int, size: int = 512) -> Array:
    """A (size, size, 3) uint8 RGB leaf on plain paper. The same arguments give the same leaf."""
    sketch, random = _sketch(species, seed, size)
    colour = np.array(_FORMS[species].colour) * random.uniform(0.85, 1.15) + random.normal(0, 5, 3)
    leaf = np.empty((size, size, 3), np.uint8)
    cv2.rectangle(leaf, (0, 0), (size, size), colour.tolist(), cv2.FILLED)
    _stroke(leaf, sketch.veins, (colour * 1.15 + 16).tolist(), 0.005 * sketch.unit)
    _stroke(leaf, sketch.stalks, (colour * 1.15 + (38, 26, 8)).tolist(), 0.012 * sketch.unit)
    light = sum(
        cv2.resize(random.normal(0, spread, (cells, cells)).astype(np.float32), (size, size))
        for cells, spread in ((4, 9.0), (24, 3.0), (160, 4.0))
    )
    shade = np.clip(128 + light, 0, 255).astype(np.uint8)
    shaded = cv2.multiply(leaf, cv2.merge([shade] * 3), scale=1 / 128)
    paper = cv2.rectangle(leaf, (0, 0), (size, size), _PAPER, cv2.FILLED)
    cover = _cover(sketch, size).astype(np.float32)
    return cv2.blendLinear(shaded, paper, cover, 255 - cover)


def draw_mask(species: str, seed: int, size: int = 512) -> Mask:
    """The pixels that the leaf of `draw_leaf` covers at least half."""
    return _cover(_sketch(species, seed, size)[0], size) > 127


def _sketch(species: str, seed: int, size: int) -> tuple[_Sketch, np.random.Generator]:
    if species not in _FORMS:
        raise InputError(f"cannot draw {species!r}: {suggest(species, SPECIES)}")
    form, random = _FORMS[species], np.random.default_rng([SPECIES.index(species), seed])
    rachis = 0.52 * form.leaflet_pairs
    stalks = [np.linspace(-rachis - form.petiole * random.uniform(0.7, 1.3), 0.1, 24) + 0j]
    outlines: list[Array] = []
    veins: list[Array] = []
    for base, direction in _blade_placements(form, random):
        outline, side_veins = _blade(form, random)
        outlines.append(base + direction * outline)
        stalks.append(base + direction * np.linspace(0, 0.93, 12))
        veins.extend(base + direction * side_veins)

    bend = random.normal(0, 0.06) / (1 + rachis)
    turn = np.exp(2j * np.pi * random.random())

    def posed(points: Array) -> Array:
        bent: Array = (points + 1j * bend * points.real**2) * turn
        return bent

    extent = posed(np.concatenate(outlines + stalks))
    middle = complex(extent.real.min() + extent.real.max(), extent.imag.min() + extent.imag.max()) / 2
    unit = size * random.uniform(0.36, 0.45) / np.abs(extent - middle).max()
    centre = size * complex(*random.uniform(0.48, 0.52, 2))
    outlines, stalks, veins = (
        [(posed(line) - middle) * unit + centre for line in lines] for lines in (outlines, stalks, veins)
    )
    return _Sketch(outlines, stalks, veins, unit), random


def _blade_placements(form: _Form, random: np.random.Generator) -> Iterator[tuple[float, complex]]:
    """Where each blade leaves the stalk, and a complex factor that turns and scales it."""
    yield 0.0, 1 + 0j
    for side in (-1, 1):
        for pair in range(1, form.fan_pairs + 1):
            angle = pair * (0.68 + 0.3 / form.fan_pairs**2) + random.normal(0, 0.04)
            yield (
                0.0,
                (1 - 0.06 * pair * (pair + 1) / 1.4 + random.normal(0, 0.03)) * np.exp(1j * side * angle),
            )
        for pair in range(form.leaflet_pairs):
            angle = 1.0 + 0.07 * pair + random.normal(0, 0.05)
            yield -0.2 - 0.56 * pair, random.normal(0.92, 0.04) * np.exp(1j * side * angle)


def _blade(form: _Form, random: np.random.Generator) -> tuple[Array, Array]:
    """The outline and the side veins of a blade that runs from 0 to 1 along the real axis."""
    along = (1 - np.cos(np.linspace(0, np.pi, 240))) / 2
    skew = np.log(0.5) / np.log(form.widest_at + random.normal(0, 0.025))
    profile = np.abs(np.sin(np.pi * along**skew)) ** (form.pointedness * random.uniform(0.9, 1.1))
    half_width = form.half_width * random.uniform(0.88, 1.12)
    teeth = form.teeth * random.uniform(0.88, 1.12)
    margins, veins = [], []
    for side in (-1, 1):
        phase = (along * teeth + random.uniform(0, 0.4)) % 1
        notch = (
            1 - np.sin(np.pi * phase) ** 0.8
            if form.rounded_teeth
            else np.maximum(1 - phase / 0.8, phase * 5 - 4)
        )
        across = side * half_width * random.uniform(0.95, 1.05) * profile * (1 - form.tooth_depth * notch)
        margin = along - form.basal_lobes * profile * (1 - along) ** 4 * 1.6 + 1j * across
        margins.append(margin[::side])
        starts = (
            (np.arange(form.vein_pairs) + random.uniform(0.2, 0.6, form.vein_pairs)) / form.vein_pairs * 0.82
        )
        ends = margin[np.searchsorted(along, starts + 0.16)]
        steps = np.linspace(0, 0.94, 8)
        veins.append(
            starts[:, None] + np.outer(ends.real - starts, steps**1.4) + 1j * np.outer(ends.imag, steps)
        )
    return np.concatenate(margins), np.concatenate(veins)


def _cover(sketch: _Sketch, size: int) -> Array:
    cover = np.zeros((size, size), np.uint8)
    for outline in sketch.outlines:
        cv2.fillPoly(cover, [_fixed_point(outline)], [255], cv2.LINE_AA, _SUBPIXEL_BITS)
    _stroke(cover, sketch.stalks[:1], [255], max(0.018 * sketch.unit, size / 170))
    return cover


def _stroke(canvas: Array, lines: list[Array], colour: list[float], width: float) -> None:
    points = [_fixed_point(line) for line in lines]
    cv2.polylines(canvas, points, False, colour, max(1, round(width)), cv2.LINE_AA, _SUBPIXEL_BITS)


def _fixed_point(line: Array) -> Array:
    points: Array = np.rint(np.column_stack([line.real, line.imag]) * 2**_SUBPIXEL_BITS).astype(np.int32)
    return points
