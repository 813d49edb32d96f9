"""The plant's bounding box, with its pixels as they are."""

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.images.decoding import Picture
from leafcore.images.morphology import SQUARE
from leafcore.parts import Preparation
from leafcore.specimen import Specimen

# In pixels. A thinner plant has no outline to follow, unless it is long. A shorter thing is a speck.
_THINNEST, _SHORTEST, _LONGEST = 3.2, 4, 400
_ZOOM = 3


class Crop(Preparation):
    """Cut the frame down to the mask's bounding box. Needles of a pixel or two are enlarged and smoothed."""

    def prepare(self, picture: Picture, mask: Mask) -> Specimen:
        frame = picture.rgb, mask
        specimen = _boxed(*frame, margin=0, frame=frame)
        plant = specimen.mask.view(np.uint8)
        area = cv2.countNonZero(plant)
        rim = area - cv2.countNonZero(cv2.erode(plant, SQUARE, borderValue=[0]))
        if 2 * area > _THINNEST * rim or not _SHORTEST <= max(plant.shape) <= _LONGEST:
            return specimen
        around = _boxed(*frame, margin=_ZOOM, frame=frame)
        rgb, cover = (
            cv2.resize(layer, None, fx=_ZOOM, fy=_ZOOM) for layer in (around.rgb, around.mask * np.uint8(255))
        )
        return _boxed(rgb, cv2.GaussianBlur(cover, (0, 0), 2.5) > 45, margin=0, frame=frame)


def _boxed(rgb: Array, mask: Mask, margin: int, frame: tuple[Array, Mask]) -> Specimen:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    box = np.s_[max(0, y - margin) : y + height + margin, max(0, x - margin) : x + width + margin]
    return Specimen(np.ascontiguousarray(rgb[box]), np.ascontiguousarray(mask[box]), frame)
