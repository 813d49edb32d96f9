"""Which of the candidates are whole leaves."""

import math
from collections.abc import Iterable

import numpy as np

from leafcore.sheets.leaves.candidates import Candidate
from leafcore.sheets.leaves.evidence import Evidence
from leafcore.sheets.leaves.tissue import Tissue

_MOST_SHARED = 0.1
_SMALLEST_LOBED = 2000


def choose_leaves(candidates: Iterable[Candidate], tissue: Tissue) -> dict[Candidate, float]:
    """Those that are more likely whole leaves than not and do not overlap, with their scores: 0.5 to 1."""
    broadest = float(tissue.depth.max())
    odds = {candidate: log_odds(candidate.evidence, broadest) for candidate in candidates}
    kin = [candidate.evidence for candidate in _disjoint(odds, tissue)]
    odds = {other: own - _strangeness(other.evidence, kin) for other, own in odds.items() if own > 0}
    return {candidate: 1 / (1 + math.exp(-odds[candidate])) for candidate in _disjoint(odds, tissue)}


def log_odds(blade: Evidence, broadest: float) -> float:
    """That a blade is one whole leaf. `broadest` is the radius of the largest disc that fits in the plant.

    The weights are rounded from a logistic regression on model-labelled outlines.
    """
    if blade.is_hopeless:
        return -math.inf
    half_width = math.sqrt(blade.area / blade.slenderness / math.pi)
    # Corners and hollows are lobes if there are many and the leaf lies free. Otherwise they mark a heap.
    signs = (blade.sinuses - 2) / 2, (0.06 - blade.hidden) / 0.04, math.log(blade.area / _SMALLEST_LOBED)
    lobed = float(np.clip(signs, 0, 1).prod())
    doubts = (
        20 * blade.asymmetry,
        1.5 * lobed + (1 - lobed) * (1.1 * blade.corner + 9 * blade.bite + 1.1 * blade.continued),
        (1 - lobed) * 14 * max(0, blade.forked - 0.05),
        (3 + 33 * (1 - blade.solidity)) * blade.hidden + 13 * blade.guessed,
        37 * max(0, blade.boxiness - 0.7) + 13 * max(0, blade.straightness - 0.12),
        6 * max(0, blade.clipped - 0.5) + 4 * max(0, blade.severed - 0.2),
        0.2 * blade.mottling + 28 * blade.crossed + 240 * blade.holes,
        2.2 * max(0, math.log(broadest / half_width) - 0.6),
        1.2 * max(0, 1.3 - blade.slenderness) + 0.5 * max(0, blade.slenderness - 5),
    )
    return 8.2 - sum(doubts)


def _strangeness(blade: Evidence, kin: list[Evidence]) -> float:
    """Pods, fruits and petals have another colour or shape than most of what passes for a leaf."""
    areas = [other.area for other in kin]
    traits = np.array([(*other.colour[1:], math.log(other.slenderness)) for other in kin])
    *hue, shape = np.quantile(traits, 0.5, axis=0, weights=areas, method="inverted_cdf")
    hue_apart, shape_apart = math.dist(blade.colour[1:], hue), abs(math.log(blade.slenderness) - shape)
    # Loose leaves of several species can share a sheet.
    attached = min(1, blade.hidden / 0.02)
    return float(attached * (0.25 * max(0, hue_apart - 12) + 6 * max(0, shape_apart - 0.6)))


def _disjoint(odds: dict[Candidate, float], tissue: Tissue) -> list[Candidate]:
    taken, kept = np.zeros(tissue.plant.shape, bool), []
    for candidate in sorted(odds, key=odds.__getitem__, reverse=True):
        shared = np.count_nonzero(taken[candidate.window] & candidate.mask)
        if odds[candidate] > 0 and shared < _MOST_SHARED * candidate.evidence.area:
            taken[candidate.window] |= candidate.mask
            kept.append(candidate)
    return kept
