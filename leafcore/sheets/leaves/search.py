"""From the mask of a mounted plant to its single leaves."""

from dataclasses import dataclass

import cv2
import numpy as np
from skimage.morphology import remove_small_holes

from leafcore.arrays import Array, Mask
from leafcore.sheets.leaves.candidates import Candidate, find_candidates
from leafcore.sheets.leaves.choice import choose_leaves
from leafcore.sheets.leaves.proposals import propose
from leafcore.sheets.leaves.tissue import Tissue, survey_tissue

# Lengths in this room are in pixels of a sheet of this size.
_SIDE = 1024
_PINHOLE = 40


@dataclass(frozen=True, eq=False)
class Blades:
    """`labels` numbers the leaves from 1, the largest first, as `scores` has them.

    Those are candidates in the `tissue`, whose frame may be smaller than that of the labels.
    """

    labels: Array
    scores: dict[Candidate, float]
    tissue: Tissue


def find_blades(rgb: Array, plant: Mask) -> Blades:
    """The whole, unobstructed blades of the `plant` in a uint8 frame, without their stalks."""
    size = plant.shape[::-1]
    if (shrink := _SIDE / max(size)) < 1:
        smaller = [max(1, round(side * shrink)) for side in size]
        rgb = cv2.resize(rgb, smaller, interpolation=cv2.INTER_AREA)
        plant = cv2.resize(plant * np.uint8(255), smaller, interpolation=cv2.INTER_AREA) > 127
    tissue = survey_tissue(rgb, remove_small_holes(plant, max_size=_PINHOLE))
    chosen = choose_leaves(find_candidates(tissue, propose(rgb, tissue)), tissue)
    scores = dict(sorted(chosen.items(), key=lambda item: -item[0].evidence.area))
    labels = np.zeros(plant.shape, np.int32)
    for number, leaf in enumerate(scores, 1):
        labels[leaf.window][leaf.mask] = number
    return Blades(cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT), scores, tissue)
