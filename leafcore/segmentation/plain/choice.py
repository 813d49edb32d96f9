"""Which of the things that pass for plant are leaves."""

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.segmentation.network import probabilities
from leafcore.segmentation.plain.leaves import Group
from leafcore.segmentation.plain.tracing import Tracing
from leafcore.shape.outline import as_pairs

# A further leaf needs this share of the best one's area and of its mean width, and to be this likely.
_LEAST_AREA, _LEAST_WIDTH = 0.02, 0.1
_LEAST_CERTAINTY = 0.85
_SMALLEST_SQUARE = 8
# A bar is this many times as long as wide, and lies within this share of the frame from its edge.
_BAR_LENGTH, _BAR_MARGIN = 10, 0.25
# Of 255, between the channels.
_GREY = 18


def choose_leaves(groups: list[Group], tracing: Tracing, frame: Array) -> tuple[list[Group], int]:
    """The leaves, and how many things of a leaf's size are too doubtful to be taken for one."""
    if len(groups) == 1:
        return groups, 0
    natural = [group for group in groups if not (_is_square(group) or _is_fitting(group, tracing, frame))]
    # Crumbs beside it do not make a lone square a reference for scale.
    groups = natural if natural and natural[0].area > _LEAST_AREA * groups[0].area else groups
    certainty = {
        group: float(probabilities(tracing.log_odds[group.box][group.found > 0]).mean()) for group in groups
    }
    best = max(groups, key=lambda group: group.area**0.5 * (certainty[group] - 0.5) ** 2)
    others = [group for group in groups if group is not best and is_sizeable(group, best)]
    sure = [group for group in others if certainty[group] > _LEAST_CERTAINTY]
    return [best, *sure], len(others) - len(sure)


def is_sizeable(group: Group, leaf: Group) -> bool:
    """Whether it could be another leaf beside that one, and not a crumb or a hair."""
    share = group.area / leaf.area
    return share > _LEAST_AREA and share * leaf.length / group.length > _LEAST_WIDTH


def _is_square(group: Group) -> bool:
    short, long = sorted(side + 1 for side in cv2.minAreaRect(as_pairs(group.outline))[1])
    return bool(short > max(_SMALLEST_SQUARE, 0.85 * long) and group.area > 0.9 * short * long)


def _is_fitting(group: Group, tracing: Tracing, frame: Array) -> bool:
    """True of a grey bar near the frame's edge, such as a ruler's side, and of a grey corner."""
    starts = np.array([span.start + own.start for span, own in zip(tracing.window, group.box, strict=True)])
    extent, size = np.array(group.found.shape), np.array(frame.shape[:2])
    margins, across = np.minimum(starts, size - starts - extent) / size, extent.argmin()
    bar = extent.max() > _BAR_LENGTH * extent.min() and margins[across] < _BAR_MARGIN
    if not bar and margins.any():
        return False
    return bool(np.ptp(cv2.mean(frame[tracing.window][group.box], group.found)[:3]) < _GREY)
