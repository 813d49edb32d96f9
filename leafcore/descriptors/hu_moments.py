"""Moment invariants (Hu 1962)."""

import cv2

from leafcore.arrays import Array
from leafcore.parts import Descriptor
from leafcore.specimen import Specimen


class HuMoments(Descriptor):
    """Hu's seven moments of the mask, which do not change with position, scale or rotation."""

    def columns(self) -> dict[str, str]:
        return {str(number): f"Hu's invariant {number} of the mask" for number in range(1, 8)}

    def describe(self, specimen: Specimen) -> Array:
        return cv2.HuMoments(specimen.moments).ravel()
