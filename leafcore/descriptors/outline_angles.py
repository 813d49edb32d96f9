"""How sharply the outline turns, from teeth to lobes."""

import numpy as np

from leafcore.arrays import Array
from leafcore.parts import Descriptor
from leafcore.specimen import Specimen

_POINTS = 512
_REACHES = (2, 4, 8, 16, 32, 64, 128)
_RANKS = np.linspace(5, _POINTS - 6, 9).astype(int)


class OutlineAngles(Descriptor):
    """Quantiles of the outline's turning angle at seven scales."""

    def columns(self) -> dict[str, str]:
        return {
            f"r{reach}_q{rank}": f"Turning angle of rank {rank} between chords of {reach} points"
            for reach in _REACHES
            for rank in _RANKS
        }

    def describe(self, specimen: Specimen) -> Array:
        contour = specimen.contour @ np.array([1, 1j])
        points = np.interp(np.linspace(0, len(contour), _POINTS, False), np.arange(len(contour)), contour)
        angles = [
            np.angle((np.roll(points, -reach) - points) * np.conj(points - np.roll(points, reach)))
            for reach in _REACHES
        ]
        return np.sort(angles)[:, _RANKS].ravel()
