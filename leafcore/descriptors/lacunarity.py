"""Lacunarity (Nakul Dev, Vivek and Benaka Santhosh, equation 14)."""

import numpy as np

from leafcore.arrays import Array
from leafcore.descriptors.histograms import LEVELS, histogram
from leafcore.parts import Descriptor
from leafcore.specimen import Specimen

_POWERS = (2, 4, 6)


class Lacunarity(Descriptor):
    """How far leaf pixels stray from their mean, relative to it: (mean |P / mean P − 1|^p)^(1/p)."""

    def columns(self) -> dict[str, str]:
        return {
            f"{channel}_p{power}": f"lacunarity of {channel} with p = {power}"
            for channel in ("red", "green", "blue", "grey")
            for power in _POWERS
        }

    def describe(self, specimen: Specimen) -> Array:
        colours = [histogram(specimen.rgb, specimen.mask, channel) for channel in range(3)]
        shares = np.array([*colours, histogram(specimen.grey, specimen.mask)])
        means = (shares @ LEVELS)[:, None]
        # A channel that is 0 throughout does not stray.
        squares = (np.divide(LEVELS, means, out=np.ones_like(shares), where=means > 0) - 1) ** 2
        return np.transpose([(shares * squares ** (p // 2)).sum(axis=1) ** (1 / p) for p in _POWERS]).ravel()
