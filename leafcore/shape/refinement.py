"""Moving the edge of a mask found at working size to where a finer picture shows it."""

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.images.morphology import components, odd, square

BAND = 3
"""How far an edge may move, in working pixels."""

_LEAST_CONTRAST = 12


def refine(pixels: Array, rough: Mask, others: Mask, zoom: float) -> Mask:
    """Put the edge of `rough` halfway between the colours of plant and background on either side of it.

    `pixels` is (height, width, channels) uint8, with `zoom` pixels to a working pixel. `others` marks
    neighbouring pieces. Where the two colours hardly differ, the edge stays.
    """
    band = square(2 * BAND * zoom)
    piece, neighbours = rough.view(np.uint8), others.view(np.uint8)
    core = cv2.erode(piece, band).view(bool)
    reach = cv2.dilate(piece, band).view(bool)
    taken = cv2.dilate(neighbours, square(3 * zoom)).view(bool) & ~rough
    # Narrow parts have no core, and narrow gaps no pixels beyond the band, so nearer pixels count a little.
    plant = _local_mean(pixels, core + np.float32(0.01) * rough, zoom)
    ground = _local_mean(pixels, (~reach + np.float32(0.01) * ~rough) * ~taken, zoom)

    edge = np.nonzero(reach & ~core & ~taken)
    plant, ground = plant[edge], ground[edge]
    contrast = np.square(plant - ground).sum(axis=1)
    nearer_plant = ((pixels[edge] - ground) * (plant - ground)).sum(axis=1) > contrast / 2
    traced = core.copy()
    traced[edge] = np.where(contrast > _LEAST_CONTRAST**2, nearer_plant, rough[edge])
    return _in_one_piece(traced, rough, band)


def _local_mean(pixels: Array, weight: Array, zoom: float) -> Array:
    size = (odd(5 * BAND * zoom),) * 2
    total = np.atleast_3d(cv2.blur(pixels * weight[..., None], size))
    mean: Array = total / (cv2.blur(weight, size)[..., None] + 1e-9)
    return mean


def _in_one_piece(traced: Mask, rough: Mask, band: Array) -> Mask:
    """Drop specks beside the piece, and mend a pale stalk that the tracing has broken."""
    _, labels = components(traced.view(np.uint8))
    overlapping = np.unique(labels[traced & rough])
    if not len(overlapping):
        return rough
    kept: Mask = np.isin(labels, overlapping, kind="table")
    if len(overlapping) > 1:
        largest = labels == np.bincount(labels[kept]).argmax()
        kept |= rough & cv2.dilate((kept & ~largest).view(np.uint8), band).view(bool)
    return kept
