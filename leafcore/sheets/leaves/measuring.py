"""Each single leaf of a sheet with its sizes, its outline and a picture of it alone."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.images.decoding import Picture
from leafcore.images.morphology import to_complex
from leafcore.shape.traits import Traced, trace_pieces
from leafcore.sheets.leaves.evidence import Evidence
from leafcore.sheets.leaves.petioles import Petiole, find_petiole
from leafcore.sheets.leaves.search import find_blades
from leafcore.sheets.leaves.tissue import window_around

# An outline keeps within this share of the square root of the area.
_OUTLINE_TOLERANCE = 0.004
_CUTOUT_SIDE, _CUTOUT_MARGIN = 800, 0.1


@dataclass(frozen=True)
class SingleLeaf:
    """`traits` has BLADE_TRAITS and the POSITION, in pixels of the original; a hidden petiole has None.

    `outline` has the x and y of each corner there, and `cutout` is a JPEG of the blade on white.
    """

    traits: dict[str, float | None]
    score: float
    outline: list[tuple[float, float]]
    cutout: bytes


def measure_blades(picture: Picture, plant: Mask) -> list[SingleLeaf]:
    """The leaves of `find_blades`, in its order."""
    found = find_blades(picture.rgb, plant)
    count = len(found.scores)
    # The rest of the plant is a piece too, so that no edge is traced into it.
    labels = np.where(plant & (found.labels == 0), count + 1, found.labels)
    pixel = math.sqrt(math.prod(picture.original_size) / found.tissue.plant.size)
    leaves = []
    for (leaf, score), traced in zip(
        found.scores.items(), trace_pieces(picture, labels, count, None), strict=True
    ):
        petiole, outline = find_petiole(leaf, found.tissue), _outline(traced)
        # Square pixels, for a scanner that resolves one direction more finely.
        pixel_side = math.sqrt(traced.pixel.prod())
        own = to_complex((outline - traced.corner) / traced.pixel) / _midline(leaf.evidence, petiole)
        traits: dict[str, float | None] = {
            **traced.traits,
            "length": (float(np.ptp(own.real)) + 1) * pixel_side,
            "width": (float(np.ptp(own.imag)) + 1) * pixel_side,
            "petiole_length": petiole.length * pixel if petiole and petiole.length else None,
        }
        leaves.append(SingleLeaf(traits, score, list(map(tuple, outline.round(1).tolist())), _cutout(traced)))
    return leaves


def _midline(blade: Evidence, petiole: Petiole | None) -> complex:
    """A round blade is symmetric about many lines, and then its stalk tells which."""
    if petiole and abs((petiole.base / blade.midline).imag) > 0.7 * abs(petiole.base):
        return petiole.base / abs(petiole.base)
    return blade.midline


def _outline(traced: Traced) -> Array:
    """(corners, 2) in the original."""
    contours, _ = cv2.findContours(traced.mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    contour = max(contours, key=cv2.contourArea)
    polygon = cv2.approxPolyDP(
        contour, max(0.8, _OUTLINE_TOLERANCE * cv2.contourArea(contour) ** 0.5), closed=True
    )
    corners: Array = traced.corner + polygon[:, 0] * traced.pixel
    return corners


def _cutout(traced: Traced) -> bytes:
    box = window_around(traced.mask, 0)
    alone = np.where(traced.mask[box][..., None], traced.view[box][..., 2::-1], np.uint8(255))
    margin = round(_CUTOUT_MARGIN * max(alone.shape))
    framed = np.pad(alone, ((margin, margin), (margin, margin), (0, 0)), constant_values=255)
    shrink = min(1.0, _CUTOUT_SIDE / max(framed.shape))
    small = cv2.resize(framed, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()
