"""How the midrib stands out from the rest of the blade."""

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.descriptors.summaries import flat, named, percentiles
from leafcore.images.morphology import SQUARE
from leafcore.parts import Descriptor
from leafcore.specimen import Specimen

_SCALES = 3
_RANKS = (20, 50, 85)
_ALONG, _ACROSS = np.full(9, 4 / 9), np.array([1.0, -2, 1])


class Midrib(Descriptor):
    """The strongest dark and light lengthwise line in each cross-section of the blade, at three scales."""

    def columns(self) -> dict[str, str]:
        return named(
            "s{s}_{kind}_p{p}",
            "Log of percentile {p} of the {kind} line's relative strength at scale {s}",
            s=range(_SCALES),
            kind=("dark", "light"),
            p=_RANKS,
        )

    def describe(self, specimen: Specimen) -> Array:
        surface = specimen.surface
        usual = surface.samples.strengths[1].mean(axis=1) + 0.005
        strengths = []
        for depth, (light, inside) in enumerate(surface.levels[:_SCALES]):
            core = cv2.erode(inside, SQUARE)
            bending = cv2.copyTo(cv2.sepFilter2D(light, -1, _ALONG, _ACROSS), core)
            peaks = np.abs([bending.max(axis=0), bending.min(axis=0)])[:, core.max(axis=0) == core.max()]
            strengths.append(percentiles(peaks, _RANKS) / usual[depth])
        return np.log(flat(*strengths) + 0.1)
