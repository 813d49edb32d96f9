"""No segmentation, as in Ariyapadath (2021)."""

import cv2
import numpy as np

from leafcore.errors import NoPlantError
from leafcore.images.decoding import Picture
from leafcore.parts import Segmentation, Segmenter

_LEAST_CONTRAST = 16


class WholeFrame(Segmenter):
    """Take every pixel, unless the frame is blank."""

    def segment(self, picture: Picture) -> Segmentation:
        # A few rows nearly always settle it.
        views = picture.rgb[::16], picture.rgb
        if all(np.ptp(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)) < _LEAST_CONTRAST for rgb in views):
            raise NoPlantError("no leaf found: the image is blank")
        return Segmentation(np.ones(picture.rgb.shape[:2], np.uint8))
