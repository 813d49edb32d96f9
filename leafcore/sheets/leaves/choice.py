"""Which of the candidates are whole leaves."""

import math
from collections.abc import Iterable

import numpy as np

from leafcore.arrays import Array
from leafcore.sheets.leaves.candidates import Candidate
from leafcore.sheets.leaves.evidence import Evidence
from leafcore.sheets.leaves.tissue import Tissue

_MOST_SHARED = 0.1
# Areas in pixels: below the first no leaf counts as lobed, and above the second no flower as a leaf.
_SMALLEST_LOBED, _LARGEST_FLOWER = 2000, 8000
# The two sides of a leaf differ in lightness more than in hue.
_COLOUR_WEIGHTS = (0.5, 1, 1)


def choose_leaves(candidates: Iterable[Candidate], tissue: Tissue) -> dict[Candidate, float]:
    """Those that are more likely whole leaves than not and do not overlap, with their scores: 0.5 to 1."""
    if not tissue.plant.any():
        return {}
    broadest, colour = float(tissue.depth.max()), np.median(tissue.lab[tissue.plant][::7], axis=0)
    odds = {candidate: log_odds(candidate, broadest, colour) for candidate in candidates}
    kin = [candidate.evidence for candidate in _disjoint(odds, tissue)]
    odds = {other: own - _unlikeness(other.evidence, kin) for other, own in odds.items() if own > 0}
    return {candidate: 1 / (1 + math.exp(-odds[candidate])) for candidate in _disjoint(odds, tissue)}


def log_odds(candidate: Candidate, broadest: float, colour: Array) -> float:
    """That it is one whole leaf of a plant of that `colour`, whose largest disc has the radius `broadest`.

    The weights are rounded from a logistic regression on model-labelled outlines.
    """
    blade, unbacked = candidate.evidence, max(0, 0.96 - candidate.backing)
    if blade.is_hopeless:
        return -math.inf
    # Corners and hollows are lobes if there are many and the leaf lies free. Otherwise they mark a heap.
    signs = (blade.sinuses - 2) / 2, (0.06 - blade.hidden) / 0.04, math.log(blade.area / _SMALLEST_LOBED)
    lobed = float(np.clip(signs, 0, 1).prod())
    rugged = 1.5 * blade.corner + 4 * blade.bite + 1.5 * blade.continued
    off_colour = max(0, float(np.linalg.norm((blade.colour - colour) * _COLOUR_WEIGHTS)) - 8)
    doubts = (
        3 * min(unbacked, 0.5) + 15 * min(unbacked, 0.15),
        19 * blade.asymmetry + 2 * blade.hidden,
        1.7 * lobed + (1 - lobed) * rugged,
        33 * max(0, blade.boxiness - 0.7) + 8 * max(0, blade.clipped - 0.5),
        0.17 * blade.mottling + 26 * blade.crossed + 45 * blade.holes,
        2 * max(0, math.log(broadest / blade.half_width) - 0.6),
        0.27 * off_colour * float(np.clip(math.log(_LARGEST_FLOWER / blade.area), 0, 1)),
        0.7 * max(0, 1.3 - blade.slenderness) + 3 * max(0, blade.slenderness - 5),
    )
    return 8.3 - sum(doubts)


def _unlikeness(blade: Evidence, kin: list[Evidence]) -> float:
    """A pod has another shape than most of what passes for a leaf."""
    shapes, areas = [other.slenderness for other in kin], [other.area for other in kin]
    usual = np.quantile(shapes, 0.5, weights=areas, method="inverted_cdf")
    # Loose leaves of several species can share a sheet.
    attached = min(1, blade.hidden / 0.02)
    return 6 * attached * max(0, abs(math.log(blade.slenderness / usual)) - 0.6)


def _disjoint(odds: dict[Candidate, float], tissue: Tissue) -> list[Candidate]:
    taken, kept = np.zeros(tissue.plant.shape, bool), []
    for candidate in sorted(odds, key=odds.__getitem__, reverse=True):
        shared = np.count_nonzero(taken[candidate.window] & candidate.mask)
        if odds[candidate] > 0 and shared < _MOST_SHARED * candidate.evidence.area:
            taken[candidate.window] |= candidate.mask
            kept.append(candidate)
    return kept
