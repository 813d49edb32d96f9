"""The preprocessing of Ariyapadath (2021, section 4.1)."""

import cv2
import numpy as np
from pydantic import Field

from leafcore.arrays import Array, Mask
from leafcore.images.decoding import Picture
from leafcore.parts import Preparation
from leafcore.specimen import Specimen


class GreySquare(Preparation):
    """The whole frame in grey, through a 3×3 median filter, stretched to `side` × `side` pixels."""

    side: int = Field(200, ge=8, le=4096)

    def prepare(self, picture: Picture, mask: Mask) -> Specimen:
        grey = self._square(cv2.medianBlur(cv2.cvtColor(picture.rgb, cv2.COLOR_RGB2GRAY), 3))
        inside = np.ones(grey.shape, bool) if mask.all() else self._square(mask.astype(np.float32)) > 0
        return Specimen(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), inside)

    def _square(self, image: Array) -> Array:
        return cv2.resize(image, (self.side, self.side), interpolation=cv2.INTER_AREA)
