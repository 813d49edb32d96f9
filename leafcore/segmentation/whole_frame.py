"""No segmentation, as in Ariyapadath (2021)."""

import cv2
import numpy as np

from leafcore.errors import ImageError
from leafcore.images import Picture
from leafcore.parts import Segmentation, Segmenter

_LEAST_CONTRAST = 16


class WholeFrame(Segmenter):
    """Take every pixel, unless the frame is blank."""

    def segment(self, picture: Picture) -> Segmentation:
        grey = cv2.cvtColor(picture.rgb, cv2.COLOR_RGB2GRAY)
        if np.ptp(grey) < _LEAST_CONTRAST:
            raise ImageError("no leaf found: the image is blank")
        return Segmentation(np.ones(grey.shape, bool))
