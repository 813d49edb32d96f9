"""Local binary and ternary patterns (Ojala, Pietikäinen and Mäenpää 2002; Tan and Triggs 2010)."""

import numpy as np

from leafcore.arrays import Array
from leafcore.descriptors.summaries import flat, named
from leafcore.parts import Descriptor
from leafcore.shape.surface import LEVELS
from leafcore.specimen import Specimen

# Name: which neighbours, and the step in log brightness that each must exceed.
_RINGS = {"near": ("near", 0.001), "far": ("far", 0.001), "lighter": ("far", 0.04), "darker": ("far", -0.04)}
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
_CLASSES = 10
# 0 to 8 neighbours in one run, or 9 for several runs: classes that do not change when the ring turns.
_ONE_RUN = (np.roll(_BITS, 1, axis=1) != _BITS).sum(axis=1) <= 2
_MEMBERS = np.eye(_CLASSES)[np.where(_ONE_RUN, _BITS.sum(axis=1), 9)]
_PLACE_VALUES = (1 << np.arange(8, dtype=np.uint8))[:, None, None]


class BladePatterns(Descriptor):
    """Rotation-invariant patterns of lighter and darker neighbours inside the blade, at four scales."""

    def columns(self) -> dict[str, str]:
        return named(
            "s{s}_{ring}{n}",
            "Root share of pattern {n} of the ring '{ring}' at scale {s}",
            s=range(LEVELS),
            ring=_RINGS,
            n=range(_CLASSES),
        )

    def describe(self, specimen: Specimen) -> Array:
        samples = specimen.surface.samples
        counts = []
        for ring, step in _RINGS.values():
            above = (getattr(samples, ring) > samples.centre + step).view(np.uint8)
            codes = np.bitwise_or.reduce(above * _PLACE_VALUES)
            counts.append([np.bincount(level, minlength=256) for level in codes])
        return flat(np.sqrt(np.swapaxes(counts, 0, 1) @ _MEMBERS / codes.shape[1]))
