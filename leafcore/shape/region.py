"""A mask, with what several measurements need of it worked out once."""

from functools import cached_property

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.errors import NoPlantError


class Region:
    """`mask` is (height, width) and C-contiguous."""

    def __init__(self, mask: Mask) -> None:
        self.mask = mask

    @cached_property
    def contour(self) -> Array:
        """(n, 2) int32 x and y of every pixel on the outer boundary of the largest piece."""
        contours, _ = cv2.findContours(self.mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        if not contours:
            raise NoPlantError("no leaf found: the mask is empty")
        return max(contours, key=lambda points: (cv2.contourArea(points), len(points)))[:, 0]

    @cached_property
    def moments(self) -> dict[str, float]:
        """OpenCV's moments of the mask: `m00` is the area in pixels."""
        return cv2.moments(self.mask.view(np.uint8))

    @property
    def centroid(self) -> tuple[float, float]:
        """x and y of the mask's centre of mass."""
        return self.moments["m10"] / self.moments["m00"], self.moments["m01"] / self.moments["m00"]
