"""Leaves on a plain background of any colour, among rulers, cards, fingers and shadows."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.errors import NoPlantError
from leafcore.images.decoding import Picture
from leafcore.parts import Segmentation, Segmenter
from leafcore.segmentation.corners import without_corners
from leafcore.segmentation.network import (
    Window,
    expected_overlap,
    magnified,
    survey,
    window_over,
)
from leafcore.segmentation.plain.choice import choose_leaves, is_sizeable
from leafcore.segmentation.plain.leaves import Group, group_pixels
from leafcore.segmentation.plain.mending import mend
from leafcore.segmentation.plain.scans import find_lone_leaf
from leafcore.segmentation.plain.touching import part_touching
from leafcore.segmentation.plain.tracing import Tracing, trace_cut_out, trace_photograph, trace_scan

_NETWORK = Path(__file__).with_name("plain.onnx"), 224
_SMALLEST_SIDE = 8
# Log odds. Pixels are judged only near cells that may hold a leaf.
_POSSIBLE = -2.5
# The expected overlap under which a mask is no better than none.
_HOPELESS = 0.03
_MOST_LEAVES = 255
_NOTHING = "no leaf found: nothing on the background looks like one"


class PlainBackground(Segmenter):
    """A small network says, for each part of the frame, which colours are plant there."""

    version = 2
    looks_closer = True

    def segment(self, picture: Picture) -> Segmentation:
        rgb = picture.rgb
        if min(rgb.shape[:2]) < _SMALLEST_SIDE:
            raise NoPlantError(f"no leaf found: the image is under {_SMALLEST_SIDE} pixels wide or high")
        if picture.alpha is not None and _is_cut_out(picture.alpha):
            return _numbered(trace_cut_out(picture.alpha), rgb, seams=None)
        rgb = without_corners(rgb)
        look = cache(lambda: survey(rgb, *_NETWORK))
        if lone := find_lone_leaf(rgb):
            tracing = trace_scan(rgb, *lone)
        elif (possible := look().body > _POSSIBLE).any():
            tracing = trace_photograph(rgb, look(), window_over(possible.view(np.uint8), rgb.shape, margin=3))
        else:
            raise NoPlantError(_NOTHING)
        return _numbered(tracing, rgb, lambda: magnified(look().seam, rgb.shape, tracing.window))

    def divide(self, mask: Mask) -> Segmentation:
        labels = mask.view(np.uint8)
        groups = group_pixels(labels, mask, mask)
        leaves = [group for group in groups if is_sizeable(group, groups[0])]
        return Segmentation(
            _labels(leaves, mask.shape, np.s_[:, :]) if 1 < len(leaves) <= _MOST_LEAVES else labels
        )


def _numbered(tracing: Tracing, frame: Array, seams: Callable[[], Array] | None) -> Segmentation:
    """`seams` gives the log odds of a seam in the window. Without it, leaves that touch stay one."""
    log_odds, groups = tracing.log_odds, group_pixels(tracing.found, tracing.faint, tracing.marked)
    if not groups:
        raise NoPlantError(_NOTHING)
    leaves, doubted = choose_leaves(groups, tracing, frame)
    if seams:
        leaves = [part for leaf in leaves for part in part_touching(leaf, seams)]
    mended = [Group(mend(leaf.found, tracing.bare[leaf.box]), leaf.box) for leaf in leaves]
    labels = _labels(mended, frame.shape, tracing.window)
    confidence = expected_overlap(log_odds, labels[tracing.window])
    if confidence < _HOPELESS:
        raise NoPlantError(_NOTHING)
    return Segmentation(labels, doubted, confidence)


def _labels(leaves: list[Group], shape: tuple[int, ...], window: Window) -> Array:
    if len(leaves) > _MOST_LEAVES:
        raise NoPlantError(f"it shows over {_MOST_LEAVES} leaves or crumbs; photograph fewer at a time")
    labels = np.zeros(shape[:2], np.uint8)
    for number, leaf in enumerate(sorted(leaves, key=lambda leaf: -leaf.area), 1):
        part = labels[window][leaf.box]
        np.maximum(part, leaf.found * np.uint8(number), out=part)
    return labels


def _is_cut_out(alpha: Array) -> bool:
    """Transparent corners or padding around a photograph leave its paper still to be removed."""
    opaque = (alpha > 127).view(np.uint8)
    contours, _ = cv2.findContours(opaque, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return False
    _, (length, breadth), _ = cv2.minAreaRect(np.concatenate(contours))
    return (
        cv2.countNonZero(opaque) < 0.93 * length * breadth and cv2.countNonZero(opaque) < 0.82 * opaque.size
    )
