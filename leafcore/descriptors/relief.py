"""The blade's brightness read as a landscape (Koenderink and van Doorn 1992)."""

import numpy as np

from leafcore.arrays import Array
from leafcore.descriptors.summaries import (
    flat,
    joint_histogram,
    log_covariance,
    named,
    pairs_of,
    percentiles,
    soft_bins,
)
from leafcore.parts import Descriptor
from leafcore.shape.surface import LEVELS
from leafcore.specimen import Specimen

_RANKS = (10, 50, 80, 95, 99)
_SIGNED_RANKS = (1, 5, 25, 50, 75, 95, 99)
_SHAPES, _STRENGTHS = 7, 3
_TOGETHER = ("light", "hollow", "basin", "edges", "lines", "spots", "patches")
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
            | named(
                "{pair}", "Entry {pair} of the logarithm of the covariance matrix", pair=pairs_of(_TOGETHER)
            )
        )
        return {f"s{s}_{name}": f"{text} at scale {s}" for s in range(LEVELS) for name, text in scale.items()}

    def describe(self, specimen: Specimen) -> Array:
        samples = specimen.surface.samples
        hollow, (edges, lines) = samples.derivatives[2], samples.strengths
        usual = lines.mean(axis=1, keepdims=True) + _FLAT
        shape = np.arctan(hollow / (lines + _FLAT / 10)) / np.pi + 0.5
        basin = samples.far.mean(axis=0) - samples.centre
        together = [samples.centre, hollow, basin, edges, lines, np.abs(hollow), np.abs(basin)]
        groups = (
            *np.log(percentiles(samples.strengths, _RANKS) + _FLAT),
            np.arcsinh(percentiles(hollow, _SIGNED_RANKS) / usual),
            joint_histogram(soft_bins(shape, _SHAPES), soft_bins(lines / (lines + usual), _STRENGTHS)),
            log_covariance(np.stack(together, axis=1)),
        )
        return flat(np.hstack([group.reshape(LEVELS, -1) for group in groups]))
