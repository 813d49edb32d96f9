"""Which way the veins run, seen from the midline."""

import numpy as np

from leafcore.arrays import Array
from leafcore.descriptors.summaries import flat, named, soft_bins
from leafcore.parts import Descriptor
from leafcore.shape.surface import LEVELS
from leafcore.specimen import Specimen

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
    """Direction and strength of dark lines, light lines and edges in three zones, at four scales."""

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
        samples = specimen.surface.samples
        (slope_x, slope_y, hollow, line_x, line_y), (edges, lines) = samples.derivatives, samples.strengths
        distance = np.abs(samples.offset)
        distance /= distance.mean(axis=1, keepdims=True) + 1e-6
        zones = soft_bins(np.sqrt(distance / 1.8), len(_ZONES))

        side, steep, firm = np.sign(samples.offset), edges + _FLAT, lines + _FLAT
        slope_x, slope_y = slope_x / steep, slope_y / steep * side
        line = _harmonics(line_x / firm, line_y / firm * side)
        edge = _harmonics(slope_x**2 - slope_y**2, 2 * slope_x * slope_y)
        root = np.sqrt(firm / firm.mean(axis=1, keepdims=True))
        kinds = (root * (hollow > _FLAT), line), (root * (hollow < -_FLAT), line), (edges / steep, edge)
        sums = np.stack([zones * weight[:, None] @ harmonics for weight, harmonics in kinds], axis=1)
        # A light line bends the other way, which turns its doubled heading round.
        sums[:, 1, :, 1:3] *= -1

        across, slant, square, skew = np.moveaxis(sums[..., 1:] / (sums[..., :1] + 1), -1, 0)
        # Side veins lean towards the tip, whichever end that is.
        lean = np.tanh(20 * slant[:3, :2, 1:].mean())
        strength = np.log(sums[..., 0] / (zones.sum(axis=2)[:, None] + 1) + 0.01)
        return flat(across, square, lean * slant, lean * skew, strength)


def _harmonics(cosine: Array, sine: Array) -> Array:
    """(LEVELS, points, 5): one, the cosine and sine of an angle, and those of twice the angle."""
    terms = [np.ones_like(cosine), cosine, sine, cosine**2 - sine**2, 2 * cosine * sine]
    return np.stack(terms, axis=1).swapaxes(1, 2)
