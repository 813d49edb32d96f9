"""Teeth and waves: what the margin does at one scale beyond what it does at the next."""

import numpy as np

from leafcore.arrays import Array
from leafcore.descriptors.summaries import flat, joint_histogram, named, soft_bins
from leafcore.parts import Descriptor
from leafcore.shape.outline import POINTS, REACHES, turning_angles
from leafcore.specimen import Specimen

_BINS = 7
_PLACES = ("middle", "between", "ends")
_BANDS = (1, 3, 6, 9, 12, 16, 21, 27, 35, 45, 58, 75, 100, 130, 170, 230)


class Margin(Descriptor):
    """Size, spacing and place of teeth. Detail is the turning angle less half that at twice the reach."""

    def columns(self) -> dict[str, str]:
        bins = range(_BINS)
        return (
            named(
                "{part}_r{r}_pair{a}{b}",
                "Root share of the {part} with detail in bin {a} at reach {r} and bin {b} at twice that",
                part=("leaf", "blade"),
                r=REACHES[:5],
                a=bins,
                b=bins,
            )
            | named(
                "r{r}_bin{a}_{place}",
                "Root share of points with detail in bin {a} at reach {r}; place along the blade: {place}",
                r=REACHES[:-1],
                a=bins,
                place=_PLACES,
            )
            | named("waves{n}", "Log power of the band from {n} waves round the blade", n=_BANDS[:-1])
        )

    def describe(self, specimen: Specimen) -> Array:
        blade = specimen.outline.blade
        angles = turning_angles(blade)
        detail = _detail(angles)
        place = np.abs(2 * (blade.real - blade.real.min()) / np.ptp(blade.real) - 1)
        power = np.abs(np.fft.rfft(angles[0])[: _BANDS[-1]] / POINTS) ** 2
        whole = _detail(turning_angles(specimen.outline.whole)[:7])
        return flat(
            joint_histogram(whole[:5], whole[1:]),
            joint_histogram(detail[:5], detail[1:6]),
            joint_histogram(detail, soft_bins(place, len(_PLACES))),
            np.log(np.add.reduceat(power, _BANDS[:-1]) + 1e-6),
        )


def _detail(angles: Array) -> Array:
    return soft_bins(np.arcsinh(12.5 * (angles[:-1] - angles[1:] / 2)) / 6 + 0.5, _BINS)
