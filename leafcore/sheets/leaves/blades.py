"""The blade within a region of a plant: its body with its tip and teeth, and without stalks."""

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.images.morphology import SQUARE, components
from leafcore.sheets.leaves.tissue import depth_of


def blade_in(region: Mask, plant: Mask, narrowest: float) -> Mask:
    """A `region` of the `plant` without those narrow parts that lead on, or that do not taper.

    A part is narrow if no disc of the radius `narrowest` fits in.
    """
    depth = depth_of(region)
    body = _largest(_opened(depth, narrowest))
    if not body.any():
        return body
    reach = depth_of(~body)
    elsewhere = cv2.dilate((plant & ~region).view(np.uint8), SQUARE).view(bool)
    _, parts = components((region & (reach > 1.5)).view(np.uint8))
    blade = region.copy()
    for number in np.unique(parts[elsewhere | (reach > narrowest + 2)]).tolist():
        part = parts == number
        if number and ((part & elsewhere).any() or not _tapers(reach[part])):
            # Where the blade narrows into its stalk, it is still blade while it is clearly the wider.
            stalk = _half_width(depth[part], reach[part])
            blade &= ~part | (_opened(depth, min(narrowest, 1.3 * stalk + 0.7)) & (reach < 4 * narrowest))
    return _largest(blade)


def _tapers(reach: Array) -> bool:
    """From each pixel's distance to the body: whether a part narrows all the way, as a tip does."""
    near, middle, far = np.histogram(reach, np.array([0.1, 0.4, 0.65, 0.9]) * reach.max())[0] / (
        0.3,
        0.25,
        0.25,
    )
    stubby = len(reach) > 0.45 * reach.max() ** 2
    return bool(stubby or (far < 0.75 * middle and far < 0.5 * near))


def _half_width(depth: Array, reach: Array) -> float:
    """That of a stalk where it is narrowest, before it meets a stem."""
    widths = np.zeros(int(reach.max()) + 1)
    np.maximum.at(widths, reach.astype(int), depth)
    return float(np.quantile(widths[widths > 0], 0.25))


def _opened(depth: Array, radius: float) -> Mask:
    """All discs of that radius that fit in."""
    return np.less_equal(depth_of(depth <= radius), radius + 0.5) & (depth > 0)


def _largest(mask: Mask) -> Mask:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    return np.equal(labels, 1 + stats[1:, cv2.CC_STAT_AREA].argmax()) if len(stats) > 1 else mask
