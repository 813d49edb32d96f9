"""Which way the veins run, seen from the midline."""

import numpy as np

from leafcore.arrays import Array
from leafcore.descriptors.summaries import flat, named
from leafcore.parts import Descriptor
from leafcore.specimen import Specimen
from leafcore.surface import LEVELS, Level

_KINDS = ("dark", "light", "edge")
_ZONES = ("midrib", "inner", "outer")
_MEASURES = {
    "across": "Mean cosine of twice the angle to the midline",
    "square": "Mean cosine of four times the angle to the midline",
    "slant": "Mean sine of twice the angle, with the side veins' lean as positive",
    "skew": "Mean sine of four times the angle, with the side veins' lean as positive",
    "strength": "Log relative strength",
}
_FLAT = 0.002


class Venation(Descriptor):
    """Direction and strength of dark lines, light lines and edges in three zones of the blade, at four scales."""

    def columns(self) -> dict[str, str]:
        columns: dict[str, str] = {}
        for measure, meaning in _MEASURES.items():
            columns |= named(
                measure + "_s{s}_{kind}_{zone}",
                meaning + ": {kind} lines, {zone} zone, scale {s}",
                s=range(LEVELS),
                kind=_KINDS,
                zone=_ZONES,
            )
        return columns

    def describe(self, specimen: Specimen) -> Array:
        twice, four_times, strength = np.stack(
            [_headings(level) for level in specimen.surface.levels], axis=1
        )
        # Side veins lean towards the tip, whichever end that is.
        lean = np.tanh(20 * twice[:3, :2, 1:].imag.mean())
        return flat(twice.real, four_times.real, lean * twice.imag, lean * four_times.imag, strength.real)


def _headings(level: Level) -> Array:
    """(3, kinds, zones): the two circular moments of direction, with one half mirrored, and log strength."""
    offset = (level.samples // level.light.shape[1] - level.midline).astype(np.float32)
    distance = np.abs(offset) / (np.abs(offset).mean() + 1e-6)
    zones = np.array([distance < 0.3, (distance >= 0.3) & (distance < 1.2), distance >= 1.2], np.float32)
    hollow, line = level.bending
    strength = np.abs(line)
    slope = level.slope * (1 / (np.abs(level.slope) + _FLAT))
    line = line * (1 / (strength + _FLAT))
    doubled = np.stack([line, -line, slope * slope])
    doubled.imag *= np.sign(offset)
    root = np.sqrt((strength + _FLAT) / (strength.mean() + _FLAT))
    weights = np.stack([root * (hollow > _FLAT), root * (hollow < -_FLAT), np.abs(slope)])
    totals = weights @ zones.T + 1
    weighted = weights * doubled
    relative = np.log(totals / (zones.sum(axis=1) + 1) + 0.01)
    return np.stack([weighted @ zones.T / totals, weighted * doubled @ zones.T / totals, relative])
