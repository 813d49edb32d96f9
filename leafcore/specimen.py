"""The view of one plant that descriptors measure, with what several of them need worked out once."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.errors import ImageError
from leafcore.outline import Outline, trace
from leafcore.surface import Surface, lay_out


@dataclass(frozen=True, eq=False)
class Specimen:
    """`rgb` is (height, width, 3) uint8 and `mask` is (height, width), both C-contiguous."""

    rgb: Array
    mask: Mask

    @cached_property
    def grey(self) -> Array:
        """(height, width) uint8 luma, weighted as in ITU-R BT.601."""
        return cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY)

    @cached_property
    def contour(self) -> Array:
        """(n, 2) int32 x and y of every pixel on the outer boundary of the largest piece."""
        contours, _ = cv2.findContours(self.mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        if not contours:
            raise ImageError("no leaf found: the mask is empty")
        return max(contours, key=lambda points: (cv2.contourArea(points), len(points)))[:, 0]

    @cached_property
    def moments(self) -> dict[str, float]:
        """OpenCV's moments of the mask: `m00` is the area in pixels."""
        return cv2.moments(self.mask.view(np.uint8))

    @cached_property
    def outline(self) -> Outline:
        return trace(self.mask)

    @cached_property
    def surface(self) -> Surface:
        return lay_out(self.rgb, self.mask, self.outline)

    @property
    def centroid(self) -> tuple[float, float]:
        """x and y of the mask's centre of mass."""
        return self.moments["m10"] / self.moments["m00"], self.moments["m01"] / self.moments["m00"]
