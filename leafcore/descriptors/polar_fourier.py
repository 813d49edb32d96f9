"""The polar Fourier transform of a shape (Nakul Dev, Vivek and Benaka Santhosh, equations 3 to 6)."""

import cv2
import numpy as np
from pydantic import Field

from leafcore.arrays import Array
from leafcore.errors import ImageError
from leafcore.parts import Descriptor
from leafcore.specimen import Specimen


class PolarFourier(Descriptor):
    """Magnitudes of the shape's Fourier transform in polar coordinates about its centroid.

    The first is divided by the area of the enclosing circle and the others by the first, so none changes with
    position, scale or rotation. `radial` and `angular` are the highest frequencies.
    """

    radial: int = Field(4, ge=0, le=32)
    angular: int = Field(6, ge=0, le=64)

    def columns(self) -> dict[str, str]:
        return {
            f"r{radial}_a{angular}": f"magnitude at radial frequency {radial}, angular frequency {angular}"
            for radial in range(self.radial + 1)
            for angular in range(self.angular + 1)
        }

    def describe(self, specimen: Specimen) -> Array:
        if cv2.contourArea(specimen.contour) == 0:
            raise ImageError("the leaf is one pixel wide, so it has no polar transform")
        # Green's theorem turns the sum over the area into one along the outline: each step sweeps a thin
        # triangle from the centroid, over which the radial wave has a closed form.
        points = (specimen.contour - specimen.centroid) @ [1, 1j]
        following = np.roll(points, -1)
        swept = (points.conj() * following).imag
        middles = (points + following) / 2
        reach = np.abs(points).max()
        phases = np.outer(
            np.arange(1, self.radial + 1), 2 * np.pi * np.maximum(np.abs(middles) / reach, 1e-4)
        )
        waves = (np.exp(-1j * phases) * (1 + 1j * phases) - 1) / phases**2
        along = np.vstack([swept / 2, swept * waves])
        around = np.vander(np.exp(-1j * np.angle(middles)), self.angular + 1, increasing=True)
        magnitudes: Array = np.abs(along @ around).ravel()
        magnitudes /= magnitudes[0]
        magnitudes[0] = specimen.moments["m00"] / (np.pi * reach**2)
        return magnitudes
