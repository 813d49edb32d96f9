"""Which colours the leaf has, and how much of each."""

from itertools import combinations

import numpy as np

from leafcore.arrays import Array
from leafcore.descriptors.blade_colour import AXES, log_colours
from leafcore.descriptors.summaries import flat, joint_histogram, named, soft_bins
from leafcore.parts import Descriptor
from leafcore.specimen import Specimen

# For each of AXES: the lowest and highest value, and the number of bins.
_BINS = dict(zip(AXES, [(-3, 0, 8), (-0.7, 0.3, 7), (-0.15, 1.35, 7)], strict=True))
_SAMPLES = 2000


class ColourPairs(Descriptor):
    """Joint histograms of lightness, redness and yellowness, which tell apart the looks of one species."""

    def columns(self) -> dict[str, str]:
        columns: dict[str, str] = {}
        for first, second in combinations(_BINS, 2):
            columns |= named(
                first + "{a}_" + second + "{b}",
                f"Root share of the leaf in bin {{a}} of {first} and bin {{b}} of {second}",
                a=range(_BINS[first][2]),
                b=range(_BINS[second][2]),
            )
        return columns

    def describe(self, specimen: Specimen) -> Array:
        pixels = np.flatnonzero(specimen.mask)
        sample = specimen.rgb.reshape(-1, 3)[pixels[:: 1 + len(pixels) // _SAMPLES]]
        colours = log_colours(sample.T / np.float32(255))
        bins = [
            soft_bins((values - low) / (high - low), count)
            for values, (low, high, count) in zip(colours, _BINS.values(), strict=True)
        ]
        return flat(*(joint_histogram(*pair) for pair in combinations(bins, 2)))
