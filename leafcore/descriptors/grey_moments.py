"""First-order statistics of the leaf's grey levels (Di Ruberto and Putzu 2014, section 3)."""

import numpy as np

from leafcore.arrays import Array
from leafcore.descriptors.histograms import entropy, histogram, moments
from leafcore.parts import Descriptor
from leafcore.specimen import Specimen


class GreyMoments(Descriptor):
    """Seven statistics of the grey levels of leaf pixels, on a scale of 0 to 1."""

    def columns(self) -> dict[str, str]:
        return {
            "mean": "mean grey level",
            "deviation": "standard deviation of the grey levels",
            "smoothness": "1 − 1 / (1 + variance): 0 on a flat surface",
            "skewness": "skewness of the grey levels",
            "kurtosis": "excess kurtosis of the grey levels",
            "uniformity": "sum of the squared shares of the 256 grey levels",
            "entropy": "entropy of the 256 grey levels, in bits",
        }

    def describe(self, specimen: Specimen) -> Array:
        shares = histogram(specimen.grey, specimen.mask)
        mean, deviation, skewness, kurtosis = moments(shares)
        smoothness = 1 - 1 / (1 + deviation**2)
        return np.array([mean, deviation, smoothness, skewness, kurtosis, shares @ shares, entropy(shares)])
