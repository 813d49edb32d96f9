"""Statistics of 8-bit pixels, taken from their histogram so that the pixels are read only once."""

import cv2
import numpy as np

from leafcore.arrays import Array, Mask

LEVELS = np.arange(256) / 255


def histogram(image: Array, mask: Mask, channel: int = 0) -> Array:
    """(256,) share of the mask's pixels at each value of one channel of a uint8 image."""
    counts = cv2.calcHist([image], [channel], mask.view(np.uint8), [256], [0, 256]).ravel().astype(float)
    shares: Array = counts / counts.sum()
    return shares


def moments(shares: Array) -> tuple[float, float, float, float]:
    """Mean and standard deviation on a scale of 0 to 1, skewness and excess kurtosis, from (256,) shares.

    Flat colour has no skewness or kurtosis; both are then 0.
    """
    mean = float(shares @ LEVELS)
    if np.count_nonzero(shares) == 1:
        return mean, 0.0, 0.0, 0.0
    offsets = LEVELS - mean
    weighted = shares * offsets**2
    variance = weighted.sum()
    skewness, kurtosis = weighted @ offsets / variance**1.5, weighted @ offsets**2 / variance**2 - 3
    return mean, variance**0.5, float(skewness), float(kurtosis)


def entropy(shares: Array) -> Array:
    """Entropy in bits along the last axis, whose shares sum to 1.

    >>> float(entropy(np.array([0.5, 0.25, 0.25, 0])))
    1.5
    """
    bits: Array = -(shares * np.log2(shares, out=np.zeros_like(shares), where=shares > 0)).sum(axis=-1)
    return bits
