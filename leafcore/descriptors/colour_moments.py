"""Moments of each colour channel (Nakul Dev, Vivek and Benaka Santhosh, equations 7 to 10)."""

import numpy as np

from leafcore.arrays import Array
from leafcore.descriptors.histograms import histogram, moments
from leafcore.parts import Descriptor
from leafcore.specimen import Specimen

_MOMENTS = {
    "mean": "mean",
    "deviation": "standard deviation",
    "skewness": "skewness",
    "kurtosis": "excess kurtosis",
}


class ColourMoments(Descriptor):
    """Moments of the red, green and blue of leaf pixels, on a scale of 0 to 1."""

    kurtosis: bool = True

    def columns(self) -> dict[str, str]:
        return {
            f"{name}_{channel}": f"{meaning} of {channel}"
            for name, meaning in _MOMENTS.items()
            if self.kurtosis or name != "kurtosis"
            for channel in ("red", "green", "blue")
        }

    def describe(self, specimen: Specimen) -> Array:
        values = np.transpose([moments(histogram(specimen.rgb, specimen.mask, c)) for c in range(3)])
        return (values if self.kurtosis else values[:-1]).ravel()
