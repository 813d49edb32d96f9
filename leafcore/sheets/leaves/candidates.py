"""Blades that may be whole leaves: the plant's parts between its necks, and the network's proposals."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from leafcore.arrays import Mask
from leafcore.images.morphology import SQUARE
from leafcore.sheets.leaves.blades import blade_in
from leafcore.sheets.leaves.evidence import Evidence, weigh
from leafcore.sheets.leaves.proposals import Proposal, backing
from leafcore.sheets.leaves.regions import candidate_regions
from leafcore.sheets.leaves.tissue import LEAST_AREA, Tissue, Window, depth_of, window_around, within

# As shares of a part's radius: what is thinner is a stalk.
_STALKS, _PROPOSED_STALK = (0.15, 0.35), 0.2
# A part that meets others along more of its outline is no leaf that its necks alone could give.
_BURIED = 0.3
# A blade has at most so many times the area of the largest disc in it.
_MOST_DISCS = 12
_AROUND = 19


@dataclass(frozen=True, eq=False)
class Candidate:
    """A `mask` over a `window` of the frame. `backing` is how surely the network takes it for one object."""

    window: Window
    mask: Mask
    evidence: Evidence
    backing: float


def find_candidates(tissue: Tissue, proposals: list[Proposal]) -> Iterator[Candidate]:
    """Many overlap, but none is there twice."""
    seen = set()
    for window, blade in _blades(tissue, proposals):
        if (area := np.count_nonzero(blade)) >= LEAST_AREA:
            box = window_around(blade, _AROUND)
            window, blade = within(window, box), blade[box]
            if (mark := (window[0].start // 2, window[1].start // 2, round(100 * np.log(area)))) not in seen:
                seen.add(mark)
                yield Candidate(
                    window, blade, weigh(blade, tissue[window]), backing(window, blade, proposals)
                )


def _blades(tissue: Tissue, proposals: list[Proposal]) -> Iterator[tuple[Window, Mask]]:
    for region in candidate_regions(tissue):
        plant = tissue.plant[region.window]
        if _could_be_blade(region.mask, region.radius) and _hidden(region.mask, plant) < _BURIED:
            for stalk in _STALKS:
                yield region.window, blade_in(region.mask, plant, max(2, stalk * region.radius))
    for proposal in proposals:
        if _could_be_blade(proposal.mask, radius := float(depth_of(proposal.mask).max())):
            plant = tissue.plant[proposal.window]
            yield proposal.window, blade_in(proposal.mask, plant, max(2, _PROPOSED_STALK * radius))


def _could_be_blade(part: Mask, radius: float) -> bool:
    return bool(LEAST_AREA <= np.count_nonzero(part) < _MOST_DISCS * np.pi * radius**2)


def _hidden(part: Mask, plant: Mask) -> float:
    """The share of its rim that is plant."""
    rim = cv2.dilate(part.view(np.uint8), SQUARE) - part
    return float(cv2.mean(plant.astype(np.uint8), rim)[0])
