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
_SHORTEST = 100
_SMALLEST_SHARE = 0.12
_WIDEST_EDGE = 5.5
_PENALTIES = {
    "touches_frame": 0.8,
    "several_objects": 0.5,
    "low_contrast": 0.5,
    "too_small": 0.5,
    "blurred": 0.7,
}


@dataclass(frozen=True)
class Quality:
    """`score` runs from 0, a mask that is probably wrong, to 1. Reports show the lowest first."""

    flags: tuple[str, ...]
    score: float


def assess(picture: Picture, segmentation: Segmentation) -> Quality:
    """The score is how well the mask's edge follows an edge in the picture, lowered for each flag."""
    rgb, mask = picture.rgb, segmentation.mask
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    rows, columns = (
        start + (2 * np.arange(_LINES) + 1) * extent // (2 * _LINES)
        for start, extent in ((y, height), (x, width))
    )
    profiles = np.concatenate(
        [_crossings(rgb, mask, rows), _crossings(rgb.swapaxes(0, 1), mask.T, columns)], axis=2
    )
    length, frame = max(width, height), max(mask.shape)
    contact = sum(map(np.count_nonzero, (mask[0], mask[-1], mask[:, 0], mask[:, -1])))
    found = {
        # A recipe that takes the whole frame has no edge to judge.
        "touches_frame": 0 < contact < 2 * sum(mask.shape),
        "several_objects": segmentation.objects > 1,
        "too_small": length * max(picture.original_size) / frame < _SHORTEST
        or length < _SMALLEST_SHARE * frame,
    }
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
    return Quality(flags, support * math.prod(_PENALTIES[flag] for flag in flags))


def _crossings(rgb: Array, mask: Array, rows: Array) -> Array:
    """(profile, channels, crossings): the colours on both sides of where the rows cross the mask's edge."""
    lines = mask[rows]
    line, position = np.divmod(np.flatnonzero(lines[:, 1:] != lines[:, :-1]), max(1, mask.shape[1] - 1))
    colours = rgb[rows[line], np.clip(position + _PROFILE[:, None], 0, mask.shape[1] - 1)]
    return colours.swapaxes(1, 2).astype(np.int16, order="C")
