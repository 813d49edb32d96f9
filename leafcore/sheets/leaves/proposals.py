"""The objects that Segment Anything sees in a plant. It follows the faint edge of one leaf on another."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from skimage.feature import peak_local_max

from leafcore.arrays import Array, Mask
from leafcore.networks.sam.network import load_sam
from leafcore.sheets.leaves.tissue import (
    LEAST_AREA,
    LEAST_RADIUS,
    Tissue,
    Window,
    depth_of,
    overlap,
    window_around,
    within,
)

_MOST_POINTS, _POINTS_APART = 30, 14
# A part that is narrower than this share of the broadest holds no leaf that would be chosen.
_NARROWEST = 1 / 7
# The IoU that the network expects of a mask that is worth a look, and of one that needs no second point.
_LEAST_SURE, _SURE = 0.6, 0.9
_MARGIN, _SLIVER = 19, 3


@dataclass(frozen=True, eq=False)
class Proposal:
    """A `mask` over a `window` of the frame, and the IoU with a real object that the network expects."""

    window: Window
    mask: Mask
    sureness: float


def propose(rgb: Array, tissue: Tissue) -> list[Proposal]:
    """From points in the plant's broad parts, the broadest first. A plant with none needs no network."""
    least = max(LEAST_RADIUS, _NARROWEST * float(tissue.depth.max()))
    if tissue.depth.max() <= least:
        return []
    box = window_around(tissue.plant, _MARGIN)
    near = tissue[box]
    peaks = peak_local_max(near.depth, _POINTS_APART, least, exclude_border=False)
    masks_at = load_sam().look_at(rgb[box])
    proposals, explained = list[Proposal](), np.zeros(near.plant.shape, bool)
    asked = 0
    for y, x in peaks.tolist():
        disc = np.pi * near.depth[y, x] ** 2
        for row, column in () if explained[y, x] else _beside_midrib(near, y, x):
            if (asked := asked + 1) > _MOST_POINTS:
                return proposals
            found = _proposals(*masks_at(column, row), near)
            proposals += [replace(proposal, window=within(box, proposal.window)) for proposal in found]
            # Smaller ones are blotches or veins, and larger ones may be shoots, with more leaves to find.
            if fitting := [proposal for proposal in found if np.count_nonzero(proposal.mask) > disc / 2]:
                explained[fitting[0].window] |= fitting[0].mask & (fitting[0].sureness > _SURE)
                break
    return proposals


def _beside_midrib(tissue: Tissue, y: int, x: int) -> list[tuple[int, int]]:
    """A smooth place near a leaf's middle, and one across it. A midrib would pass for the object."""
    reach = max(1, int(tissue.depth[y, x]) // 4)
    top, left = max(0, y - reach), max(0, x - reach)
    edges = cv2.blur(tissue.edges[top : y + reach + 1, left : x + reach + 1], (7, 7))
    down, across = divmod(int(edges.argmin()), edges.shape[1])
    away = 3 * reach * np.exp(1j * np.angle(complex(x - left - across, y - top - down)))
    return [(top + down, left + across), (y + round(away.imag), x + round(away.real))]


def _proposals(odds: Array, overlaps: Array, tissue: Tissue) -> list[Proposal]:
    """From the network's three masks, the smallest first."""
    three = (
        _proposal(cv2.resize(log_odds, tissue.plant.shape[::-1]) > 0, tissue, float(sureness))
        for log_odds, sureness in zip(odds, overlaps, strict=True)
        if sureness > _LEAST_SURE
    )
    return sorted(filter(None, three), key=lambda proposal: np.count_nonzero(proposal.mask))


def _proposal(mask: Mask, tissue: Tissue, sureness: float) -> Proposal | None:
    """The network's masks are coarse, so against the paper the plant's own edge takes over."""
    mask &= tissue.plant
    if np.count_nonzero(mask) < LEAST_AREA:
        return None
    window = window_around(mask, _MARGIN + _SLIVER)
    rim = (
        tissue.plant[window]
        & (tissue.depth[window] < _SLIVER + 0.5)
        & (depth_of(~mask[window]) < _SLIVER + 0.5)
    )
    return Proposal(window, mask[window] | rim, sureness)


def backing(window: Window, mask: Mask, proposals: list[Proposal]) -> float:
    """How surely a blade is an object by itself: its IoU with a proposal times that one's own, at best."""
    area, best = np.count_nonzero(mask), 0.0
    for proposal in proposals:
        if both := overlap(window, proposal.window):
            shared = np.count_nonzero(mask[both[0]] & proposal.mask[both[1]])
            best = max(best, proposal.sureness * shared / (area + np.count_nonzero(proposal.mask) - shared))
    return float(best)
