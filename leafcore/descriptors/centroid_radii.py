"""The centroid-radii model of an outline (Di Ruberto and Putzu 2014, section 3)."""

import numpy as np

from leafcore.arrays import Array
from leafcore.errors import ImageError
from leafcore.parts import Descriptor
from leafcore.specimen import Specimen

_DEGREES = np.arange(0, 360, 10)
_TURNS = np.exp(-1j * np.radians(_DEGREES))


class CentroidRadii(Descriptor):
    """Distance from the centroid to the outline every 10°, from the longest on and divided by it.

    A ray that crosses the outline several times counts the farthest crossing, and one that misses it is 0.
    """

    def columns(self) -> dict[str, str]:
        return {f"{turn:03}": f"radius {turn}° clockwise from the longest, over it" for turn in _DEGREES}

    def describe(self, specimen: Specimen) -> Array:
        points = (specimen.contour - specimen.centroid) @ [1, 1j]
        longest = points[np.abs(points).argmax()]
        if longest == 0:
            raise ImageError("the leaf is a single pixel, so it has no radii")
        # Each row is the closed outline, turned so that one ray lies on the positive real axis.
        turned = _TURNS[:, None] * (np.append(points, points[0]) / longest)
        above = turned.imag > 0
        rays, steps = np.nonzero(above[:, :-1] != above[:, 1:])
        start, end = turned[rays, steps], turned[rays, steps + 1]
        crossings = start.real + (end.real - start.real) * start.imag / (start.imag - end.imag)
        radii = np.zeros(len(_TURNS))
        np.maximum.at(radii, rays, crossings)
        radii[0] = 1  # The first ray may only touch the tip.
        return radii
