"""Vein density by grey opening (Nakul Dev, Vivek and Benaka Santhosh, equation 11)."""

import cv2
import numpy as np
from pydantic import Field

from leafcore.arrays import Array
from leafcore.parts import Descriptor
from leafcore.specimen import Specimen

_DISKS = {
    radius: (np.hypot(*np.ogrid[-radius : radius + 1, -radius : radius + 1]) <= radius).astype(np.uint8)
    for radius in (1, 2, 3)
}


class Veins(Descriptor):
    """Share of leaf pixels that are over `contrast` grey levels lighter than an opening by a disk."""

    contrast: int = Field(4, ge=0, le=254)

    def columns(self) -> dict[str, str]:
        return {
            f"r{r}": f"share of the leaf in light lines too thin for a disk of radius {r}" for r in _DISKS
        }

    def describe(self, specimen: Specimen) -> Array:
        raised = (cv2.morphologyEx(specimen.grey, cv2.MORPH_TOPHAT, disk) for disk in _DISKS.values())
        counts = [np.count_nonzero((height > self.contrast) & specimen.mask) for height in raised]
        return np.array(counts) / np.count_nonzero(specimen.mask)
