"""The stalk of a blade, from its base to where it meets the stem or ends."""

from dataclasses import dataclass

import cv2
import numpy as np
from skimage.graph import MCP_Geometric

from leafcore.arrays import Mask
from leafcore.images.morphology import SQUARE, components
from leafcore.sheets.leaves.candidates import Candidate
from leafcore.sheets.leaves.tissue import Tissue, window_around

# In pixels of a sheet that is 1,024 long: the widest gap that a mounting strip or a pale stretch leaves.
_GAP = 14
_SHORTEST = 3
# Most stalks end within the first, and a search costs the square of its reach.
_REACHES = (70, 200, 600)
# A stalk is at most this share of its blade's width.
_WIDEST = 0.3
# The sine of the angle from the midline within which a long blade has its base.
_ON_MIDLINE = 0.35
_LONG_BLADE = 1.5


@dataclass(frozen=True)
class Petiole:
    """`base` is where it leaves the blade, as x + iy from its centre. The `length` may not be visible."""

    base: complex
    length: float | None


def find_petiole(leaf: Candidate, tissue: Tissue) -> Petiole | None:
    """None unless exactly one stalk meets the blade where its base can be."""
    evidence = leaf.evidence
    blade = np.zeros(tissue.plant.shape, bool)
    blade[leaf.window] = leaf.mask
    centre = evidence.centre + complex(leaf.window[1].start, leaf.window[0].start)
    width = 2 * evidence.half_width
    rest = tissue.plant & ~blade
    count, contacts = components(cv2.dilate(blade.view(np.uint8), SQUARE) * rest)
    found = []
    for number in range(1, count):
        start = contacts == number
        base = complex(np.argwhere(start).mean(axis=0) @ (1j, 1)) - centre
        astray = abs((base / evidence.midline).imag) / max(abs(base), width / 2)
        narrow = np.count_nonzero(start) < _WIDEST * width + 6
        if narrow and (astray < _ON_MIDLINE or evidence.slenderness < _LONG_BLADE):
            for reach in _REACHES:
                box = window_around(start, reach + _GAP)
                is_stalk, length = _follow(start[box], rest[box], tissue[box], width)
                if not length or length < 0.9 * reach:
                    break
            else:
                length = None
            if is_stalk:
                found.append((astray, Petiole(base, length)))
    on_midline = [petiole for astray, petiole in found if astray < _ON_MIDLINE]
    choices = on_midline or [petiole for _, petiole in found]
    return choices[0] if len(choices) == 1 else None


def _follow(start: Mask, rest: Mask, tissue: Tissue, blade_width: float) -> tuple[bool, float | None]:
    """Whether a stalk begins there, and its length unless its other end is hidden."""
    travelled = MCP_Geometric(np.where(rest, 1.0, -1.0)).find_costs(np.argwhere(start))[0]
    reached = np.isfinite(travelled)
    # A stalk adds as many pixels with each step as it is wide, until it forks or runs into something.
    widths = np.convolve(np.bincount(travelled[reached].astype(int)), np.ones(3) / 3, "same")
    narrowest = np.minimum.accumulate(np.append(widths[1:2], widths[1:]))
    widening = np.flatnonzero(widths > 1.8 * narrowest + 1.5)
    length = int(widening[0]) if len(widening) else len(widths)
    if length < _SHORTEST:
        return False, None
    end = reached & (np.abs(travelled - length) < 3)
    near = cv2.distanceTransform((~end).view(np.uint8), cv2.DIST_L2, 3) < _GAP
    if len(widening):
        is_hidden = tissue.depth[near & rest].max() > max(0.12 * blade_width, 2.5 * narrowest[length] + 2)
    else:
        is_hidden = (near & rest & ~reached).any()
    # Steps along the grid are 5% longer than a straight line, on average.
    return True, None if is_hidden else 0.96 * length
