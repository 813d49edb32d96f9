"""Parting leaves that touch."""

from collections.abc import Callable

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.images.morphology import SQUARE, components, square
from leafcore.segmentation.plain.leaves import Group

# The log odds that the network must give for two leaves meeting at a place.
_POSSIBLE_SEAM = -2.0
_WORKING_SIDE = 160
# In fewer pixels, leaflets that overlap cannot be told from leaves.
_SHORTEST = 200
# Shares of the greatest depth at which blades fall apart: those that touch, and those that overlap a little.
# With each, how many of the two must meet with a flank.
_CORES = {0.45: 1, 0.8: 2}
_THINNEST_BLADE = 6
_LEAST_PART = 0.2
# Shares of the convex hull: two leaves together fill less, and each by itself more.
_CONVEX, _LEAST_SOLIDITY = 0.95, 0.92
# The flank of a blade is further from its long axis than this many of its standard deviations across.
_FLANK = 1.3
_LEAST_ELONGATION = 1.5


def part_touching(group: Group, seams: Callable[[], Array]) -> list[Group]:
    """Cut where a blade meets another with its flank, if that leaves whole leaves.

    Leaflets and lobes may meet so too, but they stay joined at their bases. `seams` gives the network's log
    odds over the larger map, and is asked only if the shape suggests a cut.
    """
    if group.length < _SHORTEST or group.solidity > _CONVEX:
        return [group]
    scale = min(1.0, _WORKING_SIDE / max(group.found.shape))
    size = [max(1, round(side * scale)) for side in group.found.shape[::-1]]
    small = cv2.resize(
        cv2.dilate(group.found, square(1 / scale)), size, interpolation=cv2.INTER_NEAREST_EXACT
    )
    outlines, _ = cv2.findContours(small, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    filled = cv2.drawContours(np.zeros_like(small), outlines, -1, [1], cv2.FILLED)
    depth = cv2.distanceTransform(np.pad(filled, 1), cv2.DIST_L2, 5)[1:-1, 1:-1]
    if depth.max() < _THINNEST_BLADE or len(outlines) > 1:
        return [group]

    def small_seams() -> Array:
        return cv2.resize(seams()[group.box], size)

    for share, flanks in _CORES.items():
        if (leaves := _parted(small, depth > share * depth.max(), flanks, small_seams)) is not None:
            owners = cv2.resize(
                _nearest(leaves), group.found.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT
            )
            top, left = (span.start for span in group.box)
            numbers = np.unique(owners[group.found > 0])
            return [Group.within(group.found & (owners == number), top, left) for number in numbers]
    return [group]


def _parted(small: Array, cores: Mask, flanks: int, seams: Callable[[], Array]) -> Mask | None:
    """The leaves with gaps between them, or None if there is only one."""
    count = components(cores.view(np.uint8))[0]
    if not 2 < count < 30:
        return None
    blades = _nearest(cores).astype(np.uint8)
    borders = (cv2.morphologyEx(blades, cv2.MORPH_GRADIENT, SQUARE) > 0) & (small > 0)
    count, contacts = components(borders.view(np.uint8))
    rest = small.copy()
    for contact in (np.nonzero(contacts == number) for number in range(1, count)):
        place, met = np.mean(contact, axis=1), set(blades[contact].tolist())
        if (
            len(met) == 2
            and sum(_is_flank(place, (blades == blade) & (small > 0)) for blade in met) >= flanks
        ):
            rest[contact] = 0
    count, parts = components(rest)
    areas = np.bincount(parts[parts > 0], minlength=count)
    leaves = np.flatnonzero(areas > _LEAST_PART * areas.max())
    if len(leaves) < 2 or min(_solidity(parts == leaf) for leaf in leaves) < _LEAST_SOLIDITY:
        return None
    return np.isin(parts, leaves) if seams()[small > rest].max() > _POSSIBLE_SEAM else None


def _is_flank(place: Array, blade: Mask) -> bool:
    pixels = np.argwhere(_without_stalks(blade))
    if len(pixels) < _THINNEST_BLADE**2:
        return False
    variances, axes = np.linalg.eigh(np.cov(pixels.T))
    across = abs((place - pixels.mean(axis=0)) @ axes[:, 0]) / variances[0] ** 0.5
    return bool(across > _FLANK and variances[1] > _LEAST_ELONGATION**2 * variances[0])


def _without_stalks(mask: Mask) -> Array:
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, SQUARE, iterations=2)


def _nearest(marked: Mask) -> Array:
    """For each pixel, the number of the nearest patch of marked ones."""
    return cv2.distanceTransformWithLabels((~marked).view(np.uint8), cv2.DIST_L2, 5)[1]


def _solidity(mask: Mask) -> float:
    if (points := cv2.findNonZero(_without_stalks(mask))) is None:
        return 0.0
    return len(points) / (cv2.contourArea(cv2.convexHull(points)) + 1)
