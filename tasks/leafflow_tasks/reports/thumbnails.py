"""Small pictures of source images. Pages show a bounded number, however large the collection."""

import math
from collections.abc import Iterable, Mapping, Sequence

import cv2
import numpy as np
from skimage.util import montage

from leafcore.arrays import Array
from leafcore.errors import LeafflowError
from leafcore.extraction import find_mask
from leafcore.images.decoding import decode
from leafcore.images.files import failing_alone
from leafcore.recipes import Recipe
from leafflow_tasks.reports.page import data_uri
from leafflow_tasks.storage.uris import stored

_SIDE = 240
# Light on dark, so that it shows on any paper.
_OUTLINE, _HALO = (0, 240, 255), (0, 40, 110)
_ACROSS = 6
_GREY = 235


def thumbnails(sources: Iterable[str]) -> dict[str, str]:
    """A data URI for each source that can still be read."""
    return as_uris(_draw_all(dict.fromkeys(sources), None))


def outlined(masks: Mapping[str, str | None], recipe: Recipe) -> dict[str, Array]:
    """RGB thumbnails with outlined, numbered leaves. `masks` maps each source to the user's mask, or None."""
    return _draw_all(masks, recipe)


def as_uris(pictures: Mapping[str, Array]) -> dict[str, str]:
    return {source: jpeg_uri(picture) for source, picture in pictures.items()}


def jpeg_uri(rgb: Array) -> str:
    return data_uri(as_jpeg(rgb), "image/jpeg")


def as_jpeg(rgb: Array, quality: int = 72) -> bytes:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def contact_sheet(pictures: Sequence[Array]) -> Array:
    """One picture of them all, numbered from 1."""
    tiles = np.full((len(pictures), _SIDE, _SIDE, 3), _GREY, np.uint8)
    for number, (tile, picture) in enumerate(zip(tiles, pictures, strict=True), 1):
        tile[: picture.shape[0], : picture.shape[1]] = picture
        tile[:28, :40] = 255
        cv2.putText(tile, str(number), (6, 22), cv2.FONT_HERSHEY_SIMPLEX, 0.7, _HALO, 2)
    grid = math.ceil(len(pictures) / _ACROSS), _ACROSS
    sheet: Array = montage(tiles, fill=[_GREY] * 3, grid_shape=grid, channel_axis=-1)
    return sheet


def _draw_all(masks: Mapping[str, str | None], recipe: Recipe | None) -> dict[str, Array]:
    # One at a time, since a single scan can take a gigabyte to decode.
    pictures = {source: _draw(recipe, source, mask) for source, mask in masks.items()}
    return {source: picture for source, picture in pictures.items() if picture is not None}


def _draw(recipe: Recipe | None, source: str, mask: str | None) -> Array | None:
    if "/" not in source:
        return None  # An exported model knows its training images by name alone.
    try:
        with failing_alone():
            content = stored(source).read()
            if recipe is None:
                return decode(content, _SIDE).rgb
            picture, found = find_mask(content, recipe, stored(mask).read() if mask else None)
    except OSError, LeafflowError:
        # An image that has moved since must not cost the report.
        return None
    small = decode(picture.rgb, _SIDE).rgb.copy()
    scale = len(small) / len(found.labels)
    leaves = [leaf.view(np.uint8) for leaf in found.masks()]
    for leaf in leaves:
        contours, _ = cv2.findContours(leaf, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        draw_outlines(small, [contour * scale for contour in contours])
    for number, leaf in enumerate(leaves if len(leaves) > 1 else (), 1):
        x, y = deepest_point(leaf)
        write_number(small, number, round(x * scale), round(y * scale))
    return small


def deepest_point(mask: Array) -> Array:
    """The x and y that lie farthest inside, where a number can stand."""
    return np.array(cv2.minMaxLoc(cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L1, 3))[3])


def draw_outlines(picture: Array, outlines: Sequence[Array]) -> None:
    """Each has the x and y of its points."""
    sixteenths = [(16 * outline).astype(np.int32) for outline in outlines]
    cv2.polylines(picture, sixteenths, True, _HALO, 2, cv2.LINE_AA, shift=4)
    cv2.polylines(picture, sixteenths, True, _OUTLINE, 1, cv2.LINE_AA, shift=4)


def write_number(picture: Array, number: int, x: int, y: int) -> None:
    (width, height), _ = cv2.getTextSize(str(number), cv2.FONT_HERSHEY_SIMPLEX, 0.45, 1)
    cv2.circle(picture, (x, y), 9, _HALO, cv2.FILLED, cv2.LINE_AA)
    corner = x - width // 2, y + height // 3
    cv2.putText(picture, str(number), corner, cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255), 1, cv2.LINE_AA)
