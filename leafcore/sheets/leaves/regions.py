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
from leafcore.sheets.leaves.tissue import LEAST_RADIUS, Tissue, Window

# A neck that has this share of the width of the parts beside it is none.
_NO_NECK = 0.97
# Lobes hang on necks that are wider than this, and leaves on narrower ones.
_STALK_NECK = 0.2
# No new candidate comes of a part that adds less than this share.
_LEAST_GROWTH = 0.03
_MARGIN = 20


@dataclass(frozen=True, eq=False)
class Region:
    """A `mask` over a `window` of the frame. `radius` is that of the largest disc within it."""

    window: Window
    mask: Mask
    radius: float


def candidate_regions(tissue: Tissue) -> Iterator[Region]:
    """Each broad part with the stalks that are nearest to it, and each union of parts across a wide neck."""
    depth = cv2.GaussianBlur(tissue.depth, (0, 0), 1)
    count, peaks = components((local_maxima(depth) & (depth >= LEAST_RADIUS)).view(np.uint8))
    basins = watershed(-depth, peaks, mask=tissue.plant)
    radii = np.zeros(count)
    radii[peaks[peaks > 0]] = depth[peaks > 0]
    areas, boxes = np.bincount(basins.ravel()), find_objects(basins)
    for members in _unions(_necks(basins, depth), radii, areas):
        rows, columns = zip(*(boxes[number - 1] for number in members), strict=True)
        window = _spanning(rows, len(basins)), _spanning(columns, basins.shape[1])
        yield Region(window, np.isin(basins[window], members, kind="table"), float(radii[members].max()))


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


def _spanning(spans: Sequence[slice], length: int) -> slice:
    start, stop = min(span.start for span in spans), max(span.stop for span in spans)
    return slice(max(0, start - _MARGIN), min(length, stop + _MARGIN))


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
