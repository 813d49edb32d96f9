"""Turned rectangles of a frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from leafcore.arrays import Array


@dataclass(frozen=True)
class Strip:
    """A turned rectangle of the frame. Places are x + iy, and `along` is the unit vector of its rows."""

    corner: complex
    along: complex
    length: float
    height: float

    def widened(self, height: float) -> Strip:
        """With the same middle row."""
        return Strip(
            self.corner - 0.5j * (height - self.height) * self.along, self.along, self.length, height
        )

    def cut(self, grey: Array, every: int = 1) -> Array:
        """Its pixels, or only every so many rows of them."""
        places = np.array([self.along, 1j * every * self.along, self.corner], complex)
        to_frame = np.array([places.real, places.imag])
        size = max(1, round(self.length)), max(1, round(self.height / every))
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(grey, to_frame, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
