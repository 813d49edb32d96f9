"""One leaf on a plain background of any colour."""

import cv2
import numpy as np

from leafcore.errors import ImageError
from leafcore.images import Picture
from leafcore.parts import Segmentation, Segmenter


class PlainBackground(Segmenter):
    """Keep the largest object that differs from the colour of the frame's border."""

    def segment(self, picture: Picture) -> Segmentation:
        rgb = picture.rgb
        paper = np.median(np.concatenate([rgb[0], rgb[-1], rgb[:, 0], rgb[:, -1]]), axis=0)
        difference = cv2.cvtColor(cv2.absdiff(rgb, np.full_like(rgb, paper)), cv2.COLOR_RGB2GRAY)
        if difference.max() < 12:
            raise ImageError("no leaf found: the image is blank")
        _, found = cv2.threshold(difference, 0, 1, cv2.THRESH_OTSU)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(found)
        areas = stats[1:, cv2.CC_STAT_AREA]
        return Segmentation(labels == 1 + areas.argmax(), int((areas > 0.1 * areas.max()).sum()))
