"""Small operations on images and masks that the segmenter, the preparation and the descriptors share."""

import cv2
import numpy as np

from leafcore.arrays import Array, Mask

SQUARE = np.ones((3, 3), np.uint8)


def components(region: Array, connectivity: int = 8) -> tuple[int, Array]:
    """The number of labels, the background's 0 included, and each pixel's, for a uint8 map."""
    return cv2.connectedComponents(region, connectivity=connectivity)


def count_objects(mask: Mask, least: float = 0.08) -> int:
    """The number of pieces with over that share of the area of the largest."""
    areas = cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    return int((areas > least * areas.max(initial=0)).sum())


def halve(image: Array) -> Array:
    """The mean of each block of 2×2 pixels. An odd last row or column is dropped.

    >>> halve(np.uint8([[0, 4, 9], [8, 4, 9]])).tolist()
    [[4]]
    """
    height, width = (max(1, side // 2) for side in image.shape[:2])
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


def halved_to(image: Array, side: int) -> tuple[Array, int]:
    """Halved until its longer side is at most that, and how many times smaller it then is.

    >>> small, zoom = halved_to(np.zeros((40, 100), np.uint8), 30)
    >>> small.shape, zoom
    ((10, 25), 4)
    """
    zoom = 1
    while max(image.shape[:2]) > side:
        image, zoom = halve(image), 2 * zoom
    return image, zoom


def to_complex(points: Array) -> Array:
    """OpenCV's x and y pairs as x + iy."""
    return points.reshape(-1, 2).astype(np.float64).view(np.complex128)[:, 0]


def odd(length: float) -> int:
    """The nearest size that a centred kernel can have."""
    return 2 * int(length / 2) + 1


def square(side: float) -> Array:
    """A centred square kernel of about that side, in pixels."""
    return np.ones((odd(side), odd(side)), np.uint8)
