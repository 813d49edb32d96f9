"""Parts of a plant that may each be a leaf: it is cut at its necks, and the parts are joined in turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import find_objects
from skimage.morphology import local_maxima
from skimage.segmentation import watershed

from leafcore.arrays import Array, Mask
from leafcore.images.morphology import components
from leafcore.sheets.leaves.tissue import Tissue, Window, depth_of, window_around

# A neck that has this share of the width of the parts beside it is none.
_NO_NECK = 0.97
# Lobes hang on necks that are wider than this, and leaves on narrower ones.
_STALK_NECK = 0.2
# No new candidate comes of a part that adds less than this share, or that covers so many of its largest disc.
_LEAST_GROWTH, _MOST_DISCS = 0.03, 12
_MARGIN = 20


@dataclass(frozen=True, eq=False)
class Region:
    """A `mask` over a `window` of the frame. `radius` is that of the largest disc within it."""

    window: Window
    mask: Mask
    radius: float


def candidate_regions(tissue: Tissue, least_radius: float) -> Iterator[Region]:
    """Each broad part with the stalks that are nearest to it, and each union of parts across a wide neck."""
    depth = cv2.GaussianBlur(tissue.depth, (0, 0), 1)
    count, peaks = components((local_maxima(depth) & (depth >= least_radius)).view(np.uint8))
    basins = watershed(-depth, peaks, mask=tissue.plant)
    radii = np.zeros(count)
    radii[peaks[peaks > 0]] = depth[peaks > 0]
    areas, boxes = np.bincount(basins.ravel()), find_objects(basins)
    for members in _unions(_necks(basins, depth), radii, areas):
        radius = radii[members].max()
        if areas[members].sum() < _MOST_DISCS * np.pi * radius**2:
            rows, columns = zip(*(boxes[number - 1] for number in members), strict=True)
            window = _spanning(rows, max(_MARGIN, int(radius))), _spanning(columns, max(_MARGIN, int(radius)))
            yield Region(window, np.isin(basins[window], members, kind="table"), float(radius))


def _unions(necks: dict[tuple[int, int], float], radii: Array, areas: Array) -> Iterator[list[int]]:
    """The basins of each part, as parts are joined across the neck that is widest for their size."""
    members = {number: [number] for number in range(1, len(radii))}

    def breadth(pair: tuple[int, int]) -> float:
        return float(necks[pair] / min(radii[pair[0]], radii[pair[1]]))

    while necks and (share := breadth(pair := max(necks, key=breadth))) > _STALK_NECK:
        joined, kept = sorted(pair, key=radii.__getitem__)
        if share < _NO_NECK:
            yield members[joined]
            if areas[members[joined]].sum() > _LEAST_GROWTH * areas[members[kept]].sum():
                yield members[kept]
        members[kept] = members[kept] + members.pop(joined)
        for old in [old for old in necks if joined in old]:
            width, other = necks.pop(old), sum(old) - joined
            if other != kept:
                new = min(kept, other), max(kept, other)
                necks[new] = max(width, necks.get(new, 0))
    yield from members.values()


def _spanning(spans: Sequence[slice], margin: int) -> slice:
    return slice(
        max(0, min(span.start for span in spans) - margin), max(span.stop for span in spans) + margin
    )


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


def along_edges(region: Mask, tissue: Tissue, reach: float) -> Mask:
    """Move a region's border with the rest of the plant to the strongest edge within `reach` pixels."""
    others = tissue.plant & ~region
    to_others, to_region = depth_of(~others), depth_of(~region)
    between = tissue.plant & (to_others < reach + 2) & (to_region < reach + 2)
    if not between.any():
        return region
    box, moved = window_around(between, 0), region.copy()
    seeds = (region & (to_others > reach))[box] + 2 * (others & (to_region > reach))[box].astype(np.int32)
    flooded = watershed(tissue.edges[box], seeds * between[box], mask=between[box])
    moved[box] = np.where(flooded > 0, flooded == 1, region[box])
    return moved
