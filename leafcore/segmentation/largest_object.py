"""The clean-up that follows a plain threshold."""

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.errors import NoPlantError
from leafcore.parts import Segmentation

_FEWEST_OUTLINE_PIXELS = 20
_SIZEABLE = 0.1


def largest_object(foreground: Mask) -> Segmentation:
    """Keep the largest piece of a (height, width) mask and fill its holes."""
    found, _ = cv2.findContours(foreground.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    outlines = [outline for outline in found if len(outline) >= _FEWEST_OUTLINE_PIXELS]
    if not outlines:
        raise NoPlantError("no leaf found: nothing larger than a speck passes the threshold")
    # Outlines run through the centres of pixels, so half of each is missing from the polygon.
    areas = np.array([cv2.contourArea(outline) + len(outline) / 2 for outline in outlines])
    mask = np.zeros(foreground.shape, np.uint8)
    cv2.drawContours(mask, [outlines[areas.argmax()]], 0, 1, cv2.FILLED)
    if holds_border(mask):
        raise NoPlantError("no leaf found: the background passes the threshold too; try the recipe 'leaf'")
    return Segmentation(mask, int((areas >= _SIZEABLE * areas.max()).sum()) - 1)


def holds_border(mask: Array) -> bool:
    """Whether a 0/1 map covers most of the frame's border, as a background does."""
    return bool(np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean() > 0.5)
