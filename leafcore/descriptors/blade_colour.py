"""The colour of the blade."""

import numpy as np

from leafcore.arrays import Array
from leafcore.descriptors.summaries import flat, log_covariance, named, pairs_of, percentiles
from leafcore.images.morphology import halve
from leafcore.parts import Descriptor
from leafcore.shape.surface import DARK
from leafcore.specimen import Specimen

AXES = {"light": (1 / 3, 1 / 3, 1 / 3), "red": (1, -1, 0), "yellow": (0.5, 0.5, -1)}
_RANKS = (4, 12, 28, 50, 72, 88, 96)


class BladeColour(Descriptor):
    """Lightness, redness and yellowness of the blade on a log scale, and how they vary together."""

    def columns(self) -> dict[str, str]:
        return (
            named("{axis}", "Median of {axis}", axis=AXES)
            | named(
                "{axis}_p{p}", "Log gap from percentile {p} of {axis} to the next", axis=AXES, p=_RANKS[:-1]
            )
            | named("{pair}", "Entry {pair} of the logarithm of the covariance matrix", pair=pairs_of(AXES))
        )

    def describe(self, specimen: Specimen) -> Array:
        pixels = halve(specimen.surface.rgba).reshape(-1, 4)
        whole = pixels.compress(pixels[:, 3] >= min(250, pixels[:, 3].max()), axis=0)
        channels = np.ascontiguousarray(whole[::2].T, np.float32)
        colours = log_colours(channels[:3] / np.maximum(channels[3], 1))
        levels = percentiles(colours, _RANKS)
        return flat(levels[:, len(_RANKS) // 2], np.log(np.diff(levels) + 0.004), log_covariance(colours))


def log_colours(channels: Array) -> Array:
    """(3, n) values on AXES, from as many of red, green and blue between 0 and 1."""
    colours: Array = np.array(list(AXES.values()), np.float32) @ np.log(channels + DARK)
    return colours
