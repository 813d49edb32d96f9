"""The view of one plant that descriptors measure, with what several of them need worked out once."""

from functools import cached_property

import cv2

from leafcore.arrays import Array, Mask
from leafcore.shape.outline import Outline, trace
from leafcore.shape.region import Region
from leafcore.shape.surface import Surface, lay_out


class Specimen(Region):
    """`rgb` is (height, width, 3) uint8 and `mask` is (height, width), both C-contiguous.

    `frame` is the picture that they were cut from, with the mask there.
    """

    def __init__(self, rgb: Array, mask: Mask, frame: tuple[Array, Mask] | None = None) -> None:
        super().__init__(mask)
        self.rgb, self.frame = rgb, frame or (rgb, mask)

    @cached_property
    def grey(self) -> Array:
        """(height, width) uint8 luma, weighted as in ITU-R BT.601."""
        return cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY)

    @cached_property
    def outline(self) -> Outline:
        return trace(self.mask)

    @cached_property
    def surface(self) -> Surface:
        return lay_out(self.rgb, self.mask, self.outline)
