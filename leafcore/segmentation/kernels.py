"""Centred kernels for morphology, from lengths that scale with the image."""

import cv2
import numpy as np

from leafcore.arrays import Array


def odd(length: float) -> int:
    """The nearest size that a centred kernel can have."""
    return 2 * int(length / 2) + 1


def square(side: float) -> Array:
    return np.ones((odd(side), odd(side)), np.uint8)


def disc(diameter: float) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (odd(diameter), odd(diameter)))
