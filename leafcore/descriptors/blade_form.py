"""Proportions of the blade, the points at its ends, and how much of its edge faces narrow gaps."""

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.descriptors.summaries import flat, histogram, named, soft_bins
from leafcore.images.morphology import halve
from leafcore.parts import Descriptor
from leafcore.shape.outline import POINTS, as_pairs, perimeter
from leafcore.shape.surface import Surface
from leafcore.specimen import Specimen

_SIZES = {
    "length": "Log length of a blade of area 1",
    "width": "Log width of a blade of area 1",
    "perimeter": "Log perimeter of a blade of area 1",
    "hollows": "Log area between the blade and its convex hull",
    "winding": "Log excess of the perimeter over the convex hull's",
    "petiole": "Log length of the petiole",
}
_END_REACHES = np.array([4, 8, 16, 32, 64, 128, 200])
_STATIONS = (1 - np.cos((np.arange(24) + 0.5) / 24 * np.pi)) / 2
_WINDOWS = (5, 11, 19, 37)
_BINS = 9


class BladeForm(Descriptor):
    """Proportions, width profile and ends of the blade, and the share of leaf around points of its edge."""

    def columns(self) -> dict[str, str]:
        return (
            _SIZES
            | named(
                "{end}_end_r{r}",
                "Log opening of the {end} end at reach {r}",
                end=("sharper", "blunter"),
                r=_END_REACHES,
            )
            | named(
                "width{n}", "Mean log width at station {n} from the two ends", n=range(len(_STATIONS) // 2)
            )
            | named(
                "around{w}_bin{a}",
                "Root share of the edge whose window of {w} pixels is filled to bin {a}",
                w=_WINDOWS,
                a=range(_BINS),
            )
        )

    def describe(self, specimen: Specimen) -> Array:
        outline, surface = specimen.outline, specimen.surface
        blade, hull = outline.blade, cv2.convexHull(as_pairs(outline.blade))
        length, around = np.ptp(blade.real), perimeter(blade)
        hollows, winding = cv2.contourArea(hull) - 1, around / cv2.arcLength(hull, closed=True) - 1
        sizes = [
            length,
            np.ptp(blade.imag),
            around,
            abs(hollows) + 0.005,
            winding + 0.01,
            outline.petiole + 0.1,
        ]

        stations = surface.origin.real + (blade.real.min() + _STATIONS * length) * surface.scale
        widths = surface.cover.sum(axis=0, dtype=np.uint32) / 255 / surface.scale
        profile = np.log(np.interp(stations, np.arange(len(widths)), widths) + 0.02)
        folded = (profile + profile[::-1])[: len(profile) // 2] / 2
        return flat(np.log(sizes), _ends(outline.whole), folded, _surroundings(surface))


def _ends(points: Array) -> Array:
    ends = np.array([[points.real.argmin()], [points.real.argmax()]])
    openings = np.abs(points[(ends + _END_REACHES) % POINTS] - points[ends - _END_REACHES])
    ratios: Array = np.log(openings / (2 * _END_REACHES * perimeter(points) / POINTS) + 0.03)
    return np.sort(ratios, axis=0)


def _surroundings(surface: Surface) -> Array:
    cover = cv2.copyMakeBorder(halve(surface.cover), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    leaf = cover > cover.max() // 2
    edge = np.flatnonzero((leaf != np.roll(leaf, 1, 0)) | (leaf != np.roll(leaf, 1, 1)))
    filled = np.array(
        [cv2.blur(cover, (side, side), borderType=cv2.BORDER_CONSTANT).take(edge) for side in _WINDOWS]
    )
    return histogram(soft_bins(filled / 204 - 0.15, _BINS))
