"""Ratios between a leaf's sizes (Di Ruberto and Putzu 2014; Nakul Dev, Vivek and Benaka Santhosh)."""

import numpy as np
from pydantic import Field, field_validator

from leafcore.arrays import Array
from leafcore.errors import suggest
from leafcore.parts import Descriptor
from leafcore.shape.geometry import RATIOS, measure_geometry
from leafcore.specimen import Specimen

_MEANINGS = RATIOS | {
    "slimness": "width / length, across and along the major axis",
    "dispersion": "longest / shortest distance from the centroid to the outline",
}


class ShapeRatios(Descriptor):
    """Ratios of the leaf's sizes, which do not change with position, scale or rotation."""

    ratios: tuple[str, ...] = Field(tuple(RATIOS), min_length=1)

    @field_validator("ratios")
    @classmethod
    def _known(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name not in _MEANINGS:
                raise ValueError(f"there is no {name!r}; {suggest(name, _MEANINGS)}")
        return tuple(dict.fromkeys(names))

    def columns(self) -> dict[str, str]:
        return {name: _MEANINGS[name] for name in self.ratios}

    def describe(self, specimen: Specimen) -> Array:
        sizes = measure_geometry(specimen)
        values = sizes.ratios() | {
            "slimness": sizes.width / sizes.length,
            "dispersion": sizes.longest_radius / sizes.shortest_radius,
        }
        return np.array([values[name] for name in self.ratios])
