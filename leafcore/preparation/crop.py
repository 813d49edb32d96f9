"""The plant's bounding box, with its pixels as they are."""

import cv2
import numpy as np

from leafcore.arrays import Mask
from leafcore.images.decoding import Picture
from leafcore.parts import Preparation
from leafcore.specimen import Specimen


class Crop(Preparation):
    """Cut the frame down to the mask's bounding box."""

    def prepare(self, picture: Picture, mask: Mask) -> Specimen:
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        box = np.s_[y : y + height, x : x + width]
        return Specimen(np.ascontiguousarray(picture.rgb[box]), np.ascontiguousarray(mask[box]))
