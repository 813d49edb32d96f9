"""Pictures of catalogued images, whole or in part, and the outlines found in them. Helpers call these."""

import hashlib
import json
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from leafcore.errors import ImageError, NoPlantError
from leafcore.extraction import find_mask
from leafcore.images.decoding import Picture, decode
from leafcore.recipes import Recipe, parse_recipe
from leafflow_tasks.reports.thumbnails import as_jpeg, deepest_point
from leafflow_tasks.storage.uris import stored

THUMBNAIL, LARGE = 400, 1600
_REGION_SIDE = 2048
_QUALITY = 85

type Points = list[list[float]]


class Original(NamedTuple):
    """A catalogued file, and the user's mask for it."""

    source: str
    sha256: str
    mask: str | None = None

    def read(self) -> tuple[bytes, bytes | None]:
        """Whatever else has come to lie at its path is not shown."""
        try:
            image, mask = stored(self.source).read(), stored(self.mask).read() if self.mask else None
        except OSError as error:
            raise ImageError(f"{error.filename or self.source} cannot be read: {error.strerror}") from None
        if hashlib.sha256(image).hexdigest() != self.sha256:
            raise ImageError(f"{self.source} has changed since it was ingested")
        return image, mask


@dataclass(frozen=True)
class Outlines:
    """The image's upright `size`, and in those pixels the contours of each leaf or of a sheet's plant."""

    size: tuple[int, int]
    pieces: list[list[Points]]
    centres: Points


def whole(image: Original | bytes, side: int) -> bytes:
    """A JPEG."""
    content = image if isinstance(image, bytes) else image._replace(mask=None).read()[0]
    return as_jpeg(decode(content, side).rgb, _QUALITY)


def region(image: Original, box: tuple[float, float, float, float]) -> bytes:
    """A JPEG of the part from left, top to right, bottom, as shares. A small part has every pixel."""
    left, top, right, bottom = box
    # In powers of two, so that moving about decodes nothing again.
    side = _REGION_SIDE << max(0, int(np.ceil(-np.log2(max(right - left, bottom - top)))))
    rgb = _decoded(image._replace(mask=None), min(side, 1 << 16)).rgb
    height, width = rgb.shape[:2]
    span = np.array([(right - left) * width, (bottom - top) * height])
    size = np.maximum(1, np.ceil(span * min(1, _REGION_SIDE / span.max()))).astype(int)
    # Cut between pixels, so that it lies exactly over the smaller picture.
    across, down = span / size
    x, y = int(left * width), int(top * height)
    part = rgb[max(0, y - 2) : int(bottom * height) + 3, max(0, x - 2) : int(right * width) + 3]
    shift = left * width - max(0, x - 2) + across / 2 - 0.5, top * height - max(0, y - 2) + down / 2 - 0.5
    mapping = np.array([[across, 0, shift[0]], [0, down, shift[1]]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return as_jpeg(
        cv2.warpAffine(part, mapping, size.tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE), 92
    )


_last: tuple[Original, int, Picture] | None = None


def _decoded(image: Original, side: int) -> Picture:
    """Only the last is kept, and it is let go first, as one may take a gigabyte."""
    global _last
    if _last and _last[0] == image:
        whole_side = max(_last[2].original_size)
        if min(_last[1], whole_side) == min(side, whole_side):
            return _last[2]
    _last = None
    _last = image, side, decode(image.read()[0], side)
    return _last[2]


def outlines(image: Original, recipe_document: str) -> Outlines:
    content, mask = image.read()
    try:
        picture, found = find_mask(content, _recipe(recipe_document), mask)
    except NoPlantError:
        return Outlines(decode(content, THUMBNAIL).original_size, [], [])
    stretch = np.divide(picture.original_size, found.labels.shape[::-1])
    pieces, centres = [], []
    for piece in found.masks():
        contours, _ = cv2.findContours(piece.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        pieces.append([((contour[:, 0] + 0.5) * stretch).round(1).tolist() for contour in contours])
        centres.append((deepest_point(piece) * stretch).tolist())
    return Outlines(picture.original_size, pieces, centres)


@lru_cache(maxsize=4)
def _recipe(document: str) -> Recipe:
    return parse_recipe(json.loads(document))
