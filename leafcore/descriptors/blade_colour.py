"""The colour of the leaf."""

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.parts import Descriptor
from leafcore.specimen import Specimen


class BladeColour(Descriptor):
    """Mean and spread of each colour channel inside the leaf."""

    def columns(self) -> dict[str, str]:
        return {
            f"{channel}_{statistic}": f"{statistic} of {channel}"
            for statistic in ("mean", "spread")
            for channel in ("red", "green", "blue")
        }

    def describe(self, specimen: Specimen) -> Array:
        return np.ravel(cv2.meanStdDev(specimen.rgb, mask=specimen.mask.view(np.uint8)))
