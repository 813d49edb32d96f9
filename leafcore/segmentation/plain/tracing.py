"""From a window of the frame to the plant's pixels in it."""

from dataclasses import dataclass

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.images.morphology import SQUARE, components, halve
from leafcore.segmentation.network import Survey, Window, magnified
from leafcore.segmentation.plain.contrast import colour_evidence
from leafcore.segmentation.plain.mending import BARE_SHARE

# Log odds. Within these the network is unsure.
_UNSURE = 4
# A window that is larger, and holds this many cells of leaf, has its colours judged at half size.
_COLOUR_DETAIL, _BROAD = 300, 500
# Differences from the paper, of 255.
_BARE, _FAINT_LINE, _SURELY_LEAF = 6, 7, 40
# A step is sharp if its top is this many times its foot, and this much more.
_STEP_RATIO, _STEP_FLOOR = 10, 24
# A narrow gap of fewer pixels is the notch of a tooth.
_SLIT, _SMALLEST_SLIT = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7)), 8
_NEARBY = np.ones((5, 5), np.uint8)


@dataclass(frozen=True, eq=False)
class Tracing:
    """Maps of a window. `found` is 1 on the plant, and `faint` on lines that may be stalks too pale for it.

    `marked` is all that is not clean paper, and `bare` where paper may show, in shadow too. `log_odds` is
    float32, and says how sure each pixel is.
    """

    window: Window
    found: Array
    faint: Mask
    marked: Mask
    bare: Mask
    log_odds: Array


def trace_cut_out(alpha: Array) -> Tracing:
    opaque = (alpha > 127).view(np.uint8)
    return Tracing(
        np.s_[0 : alpha.shape[0], 0 : alpha.shape[1]],
        opaque,
        alpha > 0,
        alpha > 0,
        opaque == 0,
        _certain(opaque),
    )


def trace_scan(frame: Array, window: Window, difference: Array) -> Tracing:
    """On clean paper, all that differs from it is plant."""
    found, lines = _snapped((difference > _SURELY_LEAF).view(np.uint8), difference)
    bare = difference < _BARE
    found = _sealed(found, bare) if _is_grey(frame) else found
    return Tracing(window, found, lines, ~bare, bare, _certain(found))


def trace_photograph(frame: Array, seen: Survey, window: Window) -> Tracing:
    """The network's word, with what the colours say where it is unsure."""
    rgb, paper = frame[window], seen.paper(frame.shape, window)
    # Cameras record colour at half the resolution of brightness. Needles need all there is.
    reduced = max(rgb.shape) > _COLOUR_DETAIL and np.count_nonzero(seen.body > 0) > _BROAD
    colours, ground = (halve(rgb), halve(paper)) if reduced else (rgb, paper)
    log_odds = seen.log_odds(colours, frame.shape, window)
    clutter = magnified(seen.clutter, frame.shape, window, colours.shape)
    evidence, bare = colour_evidence(colours, ground, log_odds > 0, clutter < np.minimum(log_odds, 0))
    if reduced:
        # Gloss has the colour of shadow. The network knows it, though not the one-pixel gaps of a small view.
        bare &= log_odds < 0
    log_odds = cv2.resize(log_odds + evidence, rgb.shape[1::-1])
    difference = cv2.cvtColor(cv2.absdiff(rgb, paper), cv2.COLOR_RGB2GRAY)
    np.minimum(log_odds, -_UNSURE, out=log_odds, where=(log_odds < _UNSURE) & (difference < _BARE))
    found, lines = _snapped((log_odds > 0).view(np.uint8), difference)
    if _is_grey(frame):
        found, bare = _sealed(found, difference < _BARE), log_odds <= -_UNSURE
    else:
        bare = cv2.resize(bare.view(np.uint8), rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST) > 0
    faint = lines & (log_odds > -3 * _UNSURE) | (log_odds > -_UNSURE / 2) & ~bare
    return Tracing(window, found, faint, difference > 2 * _BARE, bare, log_odds)


def _snapped(found: Array, difference: Array) -> tuple[Array, Mask]:
    """The edge moved to half the height of each sharp step, which no pose changes, and the thin lines."""
    highest, lowest = cv2.dilate(difference, _NEARBY), cv2.erode(difference, _NEARBY)
    sharp = highest > cv2.addWeighted(lowest, _STEP_RATIO, lowest, 0, _STEP_FLOOR)
    upper_half = (difference > cv2.addWeighted(highest, 0.5, lowest, 0.5, 0)).view(np.uint8)
    snapped = cv2.max(cv2.erode(found, _NEARBY), cv2.min(cv2.dilate(found, SQUARE), upper_half))
    broad = cv2.dilate(cv2.erode(lowest, _NEARBY), _NEARBY, iterations=2)
    lines = cv2.subtract(difference, broad) > _FAINT_LINE
    return cv2.copyTo(snapped, sharp.view(np.uint8), found), lines


def _certain(plant: Array) -> Array:
    return cv2.addWeighted(plant, 40, plant, 0, -20, dtype=cv2.CV_32F)


def _is_grey(rgb: Array) -> bool:
    sample = rgb[::16, ::16]
    return bool((sample[..., 0] == sample[..., 2]).all())


def _sealed(found: Array, bare: Mask) -> Array:
    """Without colour, a pale midrib or a gloss looks like a slit in the leaf, but shows no bare paper."""
    slits = cv2.morphologyEx(found, cv2.MORPH_BLACKHAT, _SLIT)
    count, labels = components(slits)
    inside = np.flatnonzero(slits)
    owners: Array = labels.take(inside)
    areas, paper = np.bincount(owners, minlength=count), np.bincount(owners, bare.take(inside), count)
    found.put(inside[((areas >= _SMALLEST_SLIT) & (paper < BARE_SHARE * areas))[owners]], 1)
    return found
