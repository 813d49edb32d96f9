"""Blades that may be whole leaves. Many overlap, as each part of the plant is cut out in several ways."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from leafcore.arrays import Mask
from leafcore.images.morphology import SQUARE
from leafcore.sheets.leaves.blades import blade_in
from leafcore.sheets.leaves.evidence import Evidence, weigh
from leafcore.sheets.leaves.regions import Region, along_edges, candidate_regions
from leafcore.sheets.leaves.tissue import Tissue, Window, window_around, within

# In pixels of a sheet that is 1,024 long: a blade of 4 mm across and 1 cm².
_LEAST_RADIUS, _LEAST_AREA = 5, 500
# As shares of a part's radius: what is thinner than the first is stalk, and its border moves by the second.
_CUTS = ((0.15, 0.0), (0.35, 0.0), (0.3, 0.3), (0.3, 0.8))
# Shares of the outline against other parts: where there is nothing to move, and no hope.
_FREE, _BURIED = 0.05, 0.42
_AROUND = 19


@dataclass(frozen=True, eq=False)
class Candidate:
    """A `mask` over a `window` of the frame."""

    window: Window
    mask: Mask
    evidence: Evidence


def find_candidates(tissue: Tissue) -> Iterator[Candidate]:
    """Of the whole frame."""
    for region in candidate_regions(tissue, _LEAST_RADIUS):
        near = tissue[region.window]
        if np.count_nonzero(region.mask) >= _LEAST_AREA and _hidden(region.mask, near.plant) < _BURIED:
            yield from _cut_out(region, near)


def _cut_out(region: Region, tissue: Tissue) -> Iterator[Candidate]:
    blades: list[Mask] = []
    for stalk, shift in _CUTS:
        if shift and _hidden(blades[-1], tissue.plant) < _FREE:
            return
        moved = along_edges(region.mask, tissue, shift * region.radius) if shift else region.mask
        blade = blade_in(moved, tissue.plant, max(2, stalk * region.radius))
        if (area := np.count_nonzero(blade)) < _LEAST_AREA:
            return
        if all(np.count_nonzero(blade ^ other) > 0.01 * area for other in blades):
            blades.append(blade)
            box = window_around(blade, _AROUND)
            yield Candidate(
                within(region.window, box), blade[box], evidence := weigh(blade[box], tissue[box])
            )
            if stalk > _CUTS[0][0] and evidence.is_hopeless:
                return


def _hidden(part: Mask, plant: Mask) -> float:
    """The share of its rim that is plant."""
    rim = cv2.dilate(part.view(np.uint8), SQUARE) - part
    return float(cv2.mean(plant.astype(np.uint8), rim)[0])
