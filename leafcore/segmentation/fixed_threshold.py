"""A dark leaf on white (Di Ruberto and Putzu 2014, section 2)."""

import cv2
from pydantic import Field

from leafcore.images.decoding import Picture
from leafcore.parts import Segmentation, Segmenter
from leafcore.segmentation.largest_object import largest_object


class FixedThreshold(Segmenter):
    """The largest object that is no lighter than `threshold`, where 1 is white."""

    threshold: float = Field(0.92, gt=0, lt=1)

    def segment(self, picture: Picture) -> Segmentation:
        return largest_object(cv2.cvtColor(picture.rgb, cv2.COLOR_RGB2GRAY) <= int(255 * self.threshold))
