"""Flags for images whose features deserve doubt."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.images.decoding import Picture
from leafcore.parts import Segmentation

# The edge is examined where this many rows and as many columns cross it, this many pixels to each side.
_LINES = 20
_REACH = 9
_PROFILE = np.arange(1 - _REACH, _REACH + 1)

_LOW_CONTRAST = 25
_WIDEST_EDGE = 5.5
_LEAST_CONFIDENCE = 0.87
# The plant's extent: in the file's pixels, and as a share of the frame.
_TINY, _FEW_PIXELS = 100, 200
_SMALLEST_SHARE = 0.12
# Of 255: the plant's usual brightness, and where a sensor is full.
_DARKEST, _BRIGHTEST, _CLIPPED = 28, 215, 253
_MOST_CLIPPED = 0.2
# These say that a picture should be taken again, and little about its mask.
_PENALTIES = {
    "doubtful_mask": 1.0,
    "touches_frame": 0.95,
    "several_objects": 0.95,
    "low_contrast": 0.9,
    "too_small": 0.97,
    "blurred": 0.95,
    "too_few_pixels": 0.99,
    "underexposed": 0.97,
    "overexposed": 0.97,
}


@dataclass(frozen=True)
class Quality:
    """`score` runs from 0, a mask that is probably wrong, to 1. Reports show the lowest first."""

    flags: tuple[str, ...]
    score: float


def assess(picture: Picture, segmentation: Segmentation) -> Quality:
    """The segmenter's confidence and how well the mask follows the picture's edges, lowered for each flag."""
    rgb, mask = picture.rgb, segmentation.mask
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    rows, columns = (
        start + (2 * np.arange(_LINES) + 1) * extent // (2 * _LINES)
        for start, extent in ((y, height), (x, width))
    )
    profiles = np.concatenate(
        [_crossings(rgb, mask, rows), _crossings(rgb.swapaxes(0, 1), mask.T, columns)], axis=2
    )
    contact = sum(map(np.count_nonzero, (mask[0], mask[-1], mask[:, 0], mask[:, -1])))
    # A recipe that takes the whole frame has no edge to judge, and its pixels are mostly paper.
    whole_frame = contact == 2 * sum(mask.shape)
    share = max(cv2.boundingRect((segmentation.labels == 1).view(np.uint8))[2:]) / max(mask.shape)
    length = share * max(picture.original_size)
    confidence = 1.0 if segmentation.confidence is None else segmentation.confidence
    found = {
        "doubtful_mask": confidence < _LEAST_CONFIDENCE,
        "touches_frame": contact > 0 and not whole_frame,
        "several_objects": segmentation.count + segmentation.left_out > 1,
        "too_small": length < _TINY or share < _SMALLEST_SHARE,
        "too_few_pixels": length < _FEW_PIXELS,
    }
    if not whole_frame:
        found |= _exposure(rgb[rows, ::3][mask[rows, ::3]])
    support = 1.0
    if count := profiles.shape[2]:
        steps = np.abs(np.diff(profiles, axis=0)).max(axis=1)
        contrasts = np.ptp(profiles, axis=0).max(axis=0)
        contrast = np.sort(contrasts)[count // 2]
        found["low_contrast"] = contrast < _LOW_CONTRAST
        # A slanting crossing widens an edge, so the narrower ones tell.
        found["blurred"] = np.sort(contrasts / (steps.max(axis=0) + 1))[count // 4] > _WIDEST_EDGE
        on_edge = steps[_REACH - 3 : _REACH + 2].max(axis=0)
        support = float(np.tanh(5 * on_edge / np.maximum(contrasts, max(contrast, _LOW_CONTRAST))).mean())
    flags = tuple(flag for flag in _PENALTIES if found.get(flag))
    return Quality(flags, confidence * support * math.prod(_PENALTIES[flag] for flag in flags))


def _exposure(colours: Array) -> dict[str, bool]:
    """From (pixels, 3) colours of the plant."""
    if not len(colours):
        return {}
    brightness = np.sort(colours.max(axis=1))
    low, usual, high = (int(brightness[int(rank * len(colours))]) for rank in (0.25, 0.5, 1 - _MOST_CLIPPED))
    # A silhouette is black or white by design.
    if low == high:
        return {}
    return {"underexposed": usual < _DARKEST, "overexposed": usual > _BRIGHTEST or high >= _CLIPPED}


def _crossings(rgb: Array, mask: Array, rows: Array) -> Array:
    """(profile, channels, crossings): the colours on both sides of where the rows cross the mask's edge."""
    lines = mask[rows]
    line, position = np.divmod(np.flatnonzero(lines[:, 1:] != lines[:, :-1]), max(1, mask.shape[1] - 1))
    colours = rgb[rows[line], np.clip(position + _PROFILE[:, None], 0, mask.shape[1] - 1)]
    return colours.swapaxes(1, 2).astype(np.int16, order="C")
