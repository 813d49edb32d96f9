"""The blade's brightness read as a landscape (Koenderink and van Doorn 1992)."""

import numpy as np

from leafcore.arrays import Array
from leafcore.descriptors.summaries import flat, joint_histogram, named, percentiles, soft_bins
from leafcore.parts import Descriptor
from leafcore.specimen import Specimen
from leafcore.surface import LEVELS, Level

_RANKS = (10, 50, 80, 95, 99)
_SIGNED_RANKS = (1, 5, 25, 50, 75, 95, 99)
_SHAPES, _STRENGTHS = 7, 3
_FLAT = 0.005


class Relief(Descriptor):
    """How strong the blade's light and dark lines and spots are, and how common each is, at four scales."""

    def columns(self) -> dict[str, str]:
        scale = (
            named(
                "{of}_p{p}", "Log of percentile {p} of the strength of {of}", of=("edges", "lines"), p=_RANKS
            )
            | named("hollow_p{p}", "Percentile {p} of the relative Laplacian", p=_SIGNED_RANKS)
            | named(
                "shape{a}{b}",
                "Root share of shape bin {a} (light spot to dark spot) and strength bin {b}",
                a=range(_SHAPES),
                b=range(_STRENGTHS),
            )
        )
        return {f"s{s}_{name}": f"{text} at scale {s}" for s in range(LEVELS) for name, text in scale.items()}

    def describe(self, specimen: Specimen) -> Array:
        return flat(*map(_relief, specimen.surface.levels))


def _relief(level: Level) -> Array:
    hollow, line = level.bending
    strength = np.abs(line)
    usual = strength.mean() + _FLAT
    shape = np.arctan(hollow / (strength + _FLAT / 10)) / np.pi + 0.5
    return flat(
        np.log(percentiles(np.stack([np.abs(level.slope), strength]), _RANKS) + _FLAT),
        np.arcsinh(percentiles(hollow, _SIGNED_RANKS) / usual),
        joint_histogram(soft_bins(shape, _SHAPES), soft_bins(strength / (strength + usual), _STRENGTHS)),
    )
