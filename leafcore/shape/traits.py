"""Sizes and shape ratios of each leaf, in the pixels of the original image."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.images.decoding import ImageInput, Picture, decode, decode_mask, halved_size
from leafcore.shape import geometry
from leafcore.shape.refinement import BAND, refine


@dataclass(frozen=True)
class Trait:
    """`power` is that of length: multiply by (millimetres per pixel) ** power to convert."""

    name: str
    method: str
    power: int


_SIZES = (
    Trait("area", "area of the mask, without its holes", 2),
    Trait("perimeter", "length of the smoothed outer outline", 1),
    Trait("length", "extent along the major axis, with any stalk", 1),
    Trait("width", "extent across the major axis", 1),
)
TRAITS = (*_SIZES, *(Trait(name, method, 0) for name, method in geometry.RATIOS.items()))
_BLADE_METHODS = {
    "area": "area of the blade, without its holes and its petiole",
    "length": "extent of the blade along its midline",
    "width": "extent of the blade across its midline",
}
BLADE_TRAITS = (
    *(Trait(trait.name, _BLADE_METHODS.get(trait.name, trait.method), trait.power) for trait in TRAITS),
    Trait("petiole_length", "along the stalk, from the blade to where it forks or ends", 1),
)
"""Those of a single leaf on a sheet."""

POSITION = ("centre_x_px", "centre_y_px")

# The side of a speck, as a share of the sheet's longer side: about 5 mm.
_SPECK = 0.012
# Across this many pixels, half a pixel of doubt at the edge stays well under 1%.
_ENOUGH_WIDTH = 300
_LARGEST_VIEW = 4096
_MOST_ENLARGED, _LARGEST_ENLARGED = 8, 2048
_RIPPLE = 1.0


class Measurements(list[dict[str, float]]):
    """`TRAITS` and `POSITION` of each leaf. `dpi` is the file's resolution tag; no value uses it."""

    dpi: float | None = None


@dataclass(frozen=True, eq=False)
class Traced:
    """A piece's `traits`, and its `mask` in a close `view`.

    The view's pixel at x and y has its centre at `corner + (x, y) * pixel` in the original image.
    """

    traits: dict[str, float]
    mask: Mask
    view: Array
    corner: Array
    pixel: Array


def measure_pieces(picture: Picture, labels: Array, mask: ImageInput | None) -> Measurements:
    """Measure each of the pieces that `labels` numbers from 1, in that order."""
    rows = Measurements(piece.traits for piece in trace_pieces(picture, labels, int(labels.max()), mask))
    rows.dpi = picture.dpi
    return rows


def trace_pieces(picture: Picture, labels: Array, count: int, mask: ImageInput | None) -> Iterator[Traced]:
    """The first `count` pieces, each traced again as finely as it needs, in the user's `mask` if any."""
    if zooms := [_zoom_needed(labels == piece) for piece in range(1, count + 1)]:
        pixels = _finer_pixels(picture, mask, max(zooms))
        for piece, zoom in enumerate(zooms, 1):
            yield _trace_piece(labels, piece, pixels, zoom, picture.original_size)


def number_pieces(mask: Mask) -> Array:
    """Labels for the separate pieces of a mask, from 1 for the largest. Specks get 0."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    numbers = 1 + np.argsort(np.argsort(-areas, kind="stable"))
    numbers[areas < (_SPECK * max(mask.shape)) ** 2] = 0
    numbered: Array = np.append(0, numbers)[labels.astype(np.intp)]
    return numbered


def _zoom_needed(piece: Mask) -> float:
    """How much to enlarge the working frame for this piece."""
    length = max(cv2.boundingRect(piece.view(np.uint8))[2:])
    return min(max(2, _ENOUGH_WIDTH / _mean_width(piece)), max(1, _LARGEST_VIEW / length))


def _mean_width(piece: Mask) -> float:
    return int(np.count_nonzero(piece)) / float(max(cv2.boundingRect(piece.view(np.uint8))[2:]))


def _unrippled_perimeter(traced: Mask, enlarged: int) -> float:
    """Along a polygon that stays within a fraction of an original pixel of the outline."""
    contours, _ = cv2.findContours(traced.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    polygon = cv2.approxPolyDP(max(contours, key=cv2.contourArea), _RIPPLE * enlarged, closed=True)
    return cv2.arcLength(polygon, closed=True) + math.pi


def _finer_pixels(picture: Picture, mask: ImageInput | None, zoom: float) -> Array:
    """(height, width, channels) uint8 in which the plant's edge shows."""
    size = halved_size(picture, below=2 * zoom * max(picture.rgb.shape))
    finer = picture if size <= max(picture.rgb.shape) else decode(picture.source, size)
    if mask is not None:
        return decode_mask(mask, finer)[..., None] * np.uint8(255)
    return finer.rgb if finer.alpha is None else np.dstack([finer.rgb, finer.alpha])


def _trace_piece(
    labels: Array, piece: int, pixels: Array, zoom: float, original_size: tuple[int, int]
) -> Traced:
    x, y, width, height = cv2.boundingRect((labels == piece).view(np.uint8))
    scale = np.array(pixels.shape[1::-1]) / labels.shape[::-1]
    start = np.maximum((np.array([x, y]) - 3 * BAND) * scale, 0).astype(int)
    stop = np.ceil((np.array([x + width, y + height]) + 3 * BAND) * scale).astype(int)
    view = pixels[start[1] : stop[1], start[0] : stop[0]]
    # The frame was decoded for the smallest piece, so a large one needs fewer pixels. A piece with too few
    # is enlarged, since the shade of an edge pixel tells where in it the edge lies.
    wanted = _ENOUGH_WIDTH / (_mean_width(labels == piece) * scale.min())
    wanted *= np.count_nonzero(np.bincount(view[..., 0].ravel())) > 2  # A mask has no such shades.
    enlarged = max(1, int(min(wanted, _MOST_ENLARGED, _LARGEST_ENLARGED / max(view.shape))))
    step = max(1, int(scale.min() / zoom)) / enlarged
    method = cv2.INTER_AREA if step > 1 else cv2.INTER_CUBIC
    view = cv2.resize(view, None, fx=1 / step, fy=1 / step, interpolation=method)
    offset = (start + step / 2) / scale - 0.5
    to_working = np.array([[step / scale[0], 0, offset[0]], [0, step / scale[1], offset[1]]])

    def in_view(mask: Mask) -> Mask:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cover = cv2.warpAffine(
            mask * np.uint8(255), to_working, view.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
        )
        return np.greater(cover, 120)

    own, others = in_view(labels == piece), in_view((labels > 0) & (labels != piece))
    traced = refine(np.atleast_3d(view), own, others, scale.max() / step)
    shape = geometry.measure_geometry(traced)
    if enlarged > 1:
        # Enlarging a hard edge leaves ripples, which must not count as outline.
        shape = replace(shape, perimeter=_unrippled_perimeter(traced, enlarged))
    pixel = step * math.sqrt(math.prod(original_size) / math.prod(pixels.shape[:2]))
    sizes = {trait.name: getattr(shape, trait.name) * pixel**trait.power for trait in _SIZES}
    centre = (np.argwhere(labels == piece).mean(axis=0)[::-1] + 0.5) * original_size / labels.shape[::-1]
    traits = sizes | shape.ratios() | dict(zip(POSITION, centre.round().tolist(), strict=True))
    to_original = np.divide(original_size, pixels.shape[1::-1])
    return Traced(traits, traced, view, (start + step / 2) * to_original, step * to_original)
