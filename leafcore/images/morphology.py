"""Small operations on images and masks that the segmenter, the preparation and the descriptors share."""

import cv2
import numpy as np

from leafcore.arrays import Array, Mask

SQUARE = np.ones((3, 3), np.uint8)


def rim_of(region: Array) -> Mask:
    """The outermost pixels of a 0/1 map, those on the frame's edge included."""
    rim: Mask = region > cv2.erode(region, SQUARE, borderType=cv2.BORDER_CONSTANT, borderValue=[0])
    return rim


def components(region: Array, connectivity: int = 8) -> tuple[int, Array]:
    """The number of labels, the background's 0 included, and each pixel's, for a uint8 map."""
    return cv2.connectedComponents(region, connectivity=connectivity)


def strongest_channel(rgb: Array) -> Array:
    """The highest of the three channels at each pixel."""
    red, green, blue = cv2.split(rgb)
    return cv2.max(cv2.max(red, green), blue)


def halve(image: Array) -> Array:
    """The mean of each block of 2×2 pixels. An odd last row or column is dropped.

    >>> halve(np.uint8([[0, 4, 9], [8, 4, 9]])).tolist()
    [[4]]
    """
    height, width = (max(1, side // 2) for side in image.shape[:2])
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


def shrink(image: Array, side: int) -> Array:
    """Reduce the longer side to at most `side`. Halving is several times quicker than averaging by area."""
    height, width = image.shape[:2]
    scale = min(1.0, side / max(height, width))
    while max(image.shape[:2]) > 1.5 * side:
        image = halve(image)
    return cv2.resize(image, (max(1, round(width * scale)), max(1, round(height * scale))))


def to_complex(points: Array) -> Array:
    """OpenCV's x and y pairs as x + iy."""
    return points.reshape(-1, 2).astype(np.float64).view(np.complex128)[:, 0]


def odd(length: float) -> int:
    """The nearest size that a centred kernel can have."""
    return 2 * int(length / 2) + 1


def square(side: float) -> Array:
    """A centred square kernel of about that side, in pixels."""
    return np.ones((odd(side), odd(side)), np.uint8)


def disc(diameter: float) -> Array:
    """A centred round kernel of about that diameter, in pixels."""
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (odd(diameter), odd(diameter)))
