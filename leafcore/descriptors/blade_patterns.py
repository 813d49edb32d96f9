"""Local binary and ternary patterns (Ojala, Pietikäinen and Mäenpää 2002; Tan and Triggs 2010)."""

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.descriptors.summaries import flat, named
from leafcore.parts import Descriptor
from leafcore.specimen import Specimen
from leafcore.surface import LEVELS

# Name: radius, and the step in log brightness that a neighbour must exceed.
_RINGS = {"near": (1, 0.001), "far": (3, 0.001), "lighter": (3, 0.04), "darker": (3, -0.04)}
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
# 0 to 8 neighbours in one run, or 9 for several runs: classes that do not change when the ring turns.
_CLASS_OF = np.where((_BITS != np.roll(_BITS, 1, axis=1)).sum(axis=1) <= 2, _BITS.sum(axis=1), 9).astype(
    np.uint8
)
_CLASSES = 10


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
        counts = np.array(
            [
                cv2.calcHist(
                    [_patterns(level.light, *ring)], [0], level.inside, [_CLASSES], [0, _CLASSES]
                ).ravel()
                for level in specimen.surface.levels
                for ring in _RINGS.values()
            ]
        )
        return flat(np.sqrt(counts / counts.sum(axis=1, keepdims=True)))


def _patterns(light: Array, radius: int, step: float) -> Array:
    (height, width), side = light.shape, round(radius * 0.7)
    padded = cv2.copyMakeBorder(light, *[radius] * 4, cv2.BORDER_REPLICATE)
    codes, threshold = np.zeros(light.shape, np.uint8), light + step
    half = np.array([(0, radius), (side, side), (radius, 0), (side, -side)])
    for y, x in (radius + np.vstack([half, -half])).tolist():
        codes += codes
        codes += (padded[y : y + height, x : x + width] > threshold).view(np.uint8)
    return cv2.LUT(codes, _CLASS_OF)
