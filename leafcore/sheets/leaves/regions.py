"""Parts of a plant that may each be a leaf: it is cut at its necks, and the parts are joined again in turn."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from skimage.morphology import local_maxima
from skimage.segmentation import watershed

from leafcore.arrays import Array, Mask
from leafcore.images.morphology import components

type Window = tuple[slice, slice]

# A neck that has this share of the width of the parts beside it is none.
_NO_NECK = 0.97
# Lobes hang on necks that are wider than this, and leaves on narrower ones.
_STALK_NECK = 0.2
_MARGIN = 8


@dataclass(frozen=True, eq=False)
class Region:
    """A `mask` over a `window` of the frame. `radius` is that of the largest disc within it."""

    window: Window
    mask: Mask
    radius: float


def candidate_regions(plant: Mask, least_radius: float) -> Iterator[Region]:
    """Each broad part with the stalks that are nearest to it, and each union of parts across a wide neck."""
    depth = cv2.GaussianBlur(depth_of(plant), (0, 0), 1)
    count, peaks = components((local_maxima(depth) & (depth >= least_radius)).view(np.uint8))
    basins = watershed(-depth, peaks, mask=plant)
    radii = np.zeros(count)
    radii[peaks[peaks > 0]] = depth[peaks > 0]
    members = {number: [number] for number in range(1, count)}
    necks = _necks(basins, depth)

    def region(number: int) -> Region:
        mask = np.isin(basins, members[number], kind="table")
        window = window_around(mask, _MARGIN)
        return Region(window, mask[window], float(radii[number]))

    def breadth(pair: tuple[int, int]) -> float:
        return float(necks[pair] / min(radii[pair[0]], radii[pair[1]]))

    while necks and (share := breadth(pair := max(necks, key=breadth))) > _STALK_NECK:
        joined, kept = sorted(pair, key=radii.__getitem__)
        if share < _NO_NECK:
            yield from map(region, pair)
        members[kept] += members.pop(joined)
        for old in [old for old in necks if joined in old]:
            width, other = necks.pop(old), sum(old) - joined
            if other != kept:
                new = min(kept, other), max(kept, other)
                necks[new] = max(width, necks.get(new, 0))
    yield from map(region, members)


def _necks(basins: Array, depth: Array) -> dict[tuple[int, int], float]:
    """Half the width of the widest passage between each two basins that touch."""
    necks: dict[tuple[int, int], float] = {}
    for here, there in ((np.s_[:, 1:], np.s_[:, :-1]), (np.s_[1:], np.s_[:-1])):
        one, other = basins[here], basins[there]
        border = (one != other) & (one > 0) & (other > 0)
        pairs = np.sort([one[border], other[border]], axis=0).T.tolist()
        for (first, second), width in zip(pairs, depth[here][border].tolist(), strict=True):
            necks[first, second] = max(width, necks.get((first, second), 0))
    return necks


def depth_of(mask: Mask) -> Array:
    """Each pixel's distance from the nearest one outside the mask."""
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def window_around(mask: Mask, margin: int) -> Window:
    """The box of a mask's pixels, and a margin as far as the frame goes."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return np.s_[max(0, y - margin) : y + height + margin, max(0, x - margin) : x + width + margin]
