"""How sharply the outline turns, from teeth to lobes."""

import numpy as np

from leafcore.arrays import Array
from leafcore.descriptors.summaries import flat, histogram, joint_histogram, named, percentiles, soft_bins
from leafcore.outline import REACHES, turning_angles
from leafcore.parts import Descriptor
from leafcore.specimen import Specimen

_RANKS = (1, 4, 12, 28, 50, 72, 88, 96, 99)
_BINS = 11
_PAIR_BINS = 5


class OutlineAngles(Descriptor):
    """Turning angles of the outline, petiole included, between chords of 2 to 256 of its 1,024 points."""

    def columns(self) -> dict[str, str]:
        bins = range(_PAIR_BINS)
        return (
            named("r{r}_p{p}", "Percentile {p} of the angle at reach {r}", r=REACHES[2:], p=_RANKS)
            | named("r{r}_bin{a}", "Root share of angles in bin {a} at reach {r}", r=REACHES, a=range(_BINS))
            | named(
                "r{r}_pair{a}{b}",
                "Root share of points in bin {a} at reach {r} and bin {b} at four times that",
                r=REACHES[:-2],
                a=bins,
                b=bins,
            )
        )

    def describe(self, specimen: Specimen) -> Array:
        angles = turning_angles(specimen.outline.whole)
        coarse = soft_bins(np.tanh(1.2 * angles) / 2 + 0.5, _PAIR_BINS)
        return flat(
            percentiles(angles[2:], _RANKS),
            histogram(soft_bins(np.arcsinh(10 * angles) / 7 + 0.5, _BINS)),
            joint_histogram(coarse[:-2], coarse[2:]),
        )
