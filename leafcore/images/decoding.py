"""Bytes to an upright 8-bit sRGB array at working size."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.errors import ImageError
from leafcore.images.files import Frame, check_pixels, failing_alone, halving_factor, read_frame, squared
from leafcore.images.pixels import averageable, checked_array, is_deep, reduced, to_srgb

type ImageInput = str | os.PathLike[str] | bytes | Array

# Raised when decoding gives other pixels for the same bytes; it is part of every fingerprint.
VERSION = 2
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".ptif"}
    | {".jp2", ".j2k", ".jpf", ".jpx", ".webp", ".bmp", ".avif", ".heic", ".heif"}
)
_FINEST_DECODE = 8192
# Along a sheet, this many pixels give the narrowest bar of a barcode more than two.
_ENOUGH_DETAIL = 5600
_MASK_ASPECT_TOLERANCE = 0.02
_MOST_MASK_LABELS = 100
_MOST_MASK_COLOURS = 32


@dataclass(frozen=True, eq=False)
class Picture:
    """A decoded frame.

    `rgb` is (height, width, 3) uint8, C-contiguous, with transparent parts laid over white. `alpha` is
    (height, width) uint8, or None if nothing is transparent. `original_size` is the upright file's width and
    height, `dpi` its resolution tag, and `source` what to hand `decode` for another size. If the tag differs
    between the axes, `rgb` has the true proportions and `dpi` is the geometric mean.
    """

    rgb: Array
    alpha: Array | None
    original_size: tuple[int, int]
    dpi: float | None
    source: ImageInput


def name_of(image: ImageInput, position: int) -> str:
    """What to call an image in a message: its path, if it has one."""
    return os.fspath(image) if isinstance(image, str | os.PathLike) else f"image {position}"


@contextmanager
def naming(image: ImageInput) -> Iterator[None]:
    """Put the image's name before any ImageError of the block, a lack of memory included."""
    try:
        with failing_alone():
            yield
    except ImageError as error:
        raise type(error)(f"{name_of(image, 0)}: {error}") from error


def decode(image: ImageInput, size: int) -> Picture:
    """Decode so that the longer side is at most `size` pixels. Smaller images are not enlarged.

    Every format takes the steps that are cheapest for JPEG, so that all give nearly the same pixels:
    average over blocks of a power of two, then interpolate over what is left, which is less than two.

    >>> picture = decode(np.zeros((600, 800), np.uint8), size=400)
    >>> picture.rgb.shape, picture.original_size
    ((300, 400, 3), (800, 600))
    """
    frame = _frame(image, size)
    true_size = squared(frame.size, frame.dpi)
    factor = halving_factor(true_size, size)
    pixels = frame.pixels
    plain = isinstance(pixels, np.ndarray) and pixels.dtype == np.uint8 and pixels.shape[2:] == (3,)
    if plain and factor == frame.factor:
        array, mode = np.ascontiguousarray(pixels), "RGB"
    else:
        array, mode = reduced(pixels, factor // frame.factor)
    scale = min(1.0, size / max(true_size))
    working = max(1, round(true_size[0] * scale)), max(1, round(true_size[1] * scale))
    array = _upright(_interpolated(array, frame.size, factor, working), frame.orientation)
    rgb, alpha = to_srgb(array, mode, frame.profile)
    return Picture(rgb, alpha, *_size_and_dpi(frame), image)


@dataclass(frozen=True, eq=False)
class Detail:
    """A frame's `grey` values, upright and with square pixels. The others are as in a Picture."""

    grey: Array
    original_size: tuple[int, int]
    dpi: float | None

    @property
    def stretch(self) -> tuple[float, float]:
        """The original's pixels per pixel of `grey`, across and down."""
        return self.original_size[0] / self.grey.shape[1], self.original_size[1] / self.grey.shape[0]

    def in_original(self, places: Iterable[complex]) -> list[tuple[float, float]]:
        """The x and y in the original of places in `grey`, which are x + iy."""
        across, down = self.stretch
        return [
            (round(place.real * across, 1), round(place.imag * down, 1)) for place in map(complex, places)
        ]


def decode_detail(image: ImageInput) -> Detail:
    """Decode the brightness alone, at full size. A frame of 11,200 pixels or more is halved.

    >>> decode_detail(np.zeros((600, 800, 3), np.uint8)).grey.shape
    (600, 800)
    """
    frame = _frame(image, _ENOUGH_DETAIL, grey=True)
    true_size = squared(frame.size, frame.dpi)
    factor = halving_factor(true_size, _ENOUGH_DETAIL)
    array = frame.pixels
    if not (isinstance(array, np.ndarray) and array.dtype == np.uint8 and array.ndim == 2) or factor > 1:
        array, mode = reduced(array, factor // frame.factor, grey=True)
        if mode != "L":
            array = cv2.cvtColor(to_srgb(array, mode, None)[0], cv2.COLOR_RGB2GRAY)
    if true_size != frame.size:
        array = cv2.resize(
            array, [math.ceil(side / factor) for side in true_size], interpolation=cv2.INTER_AREA
        )
    return Detail(np.ascontiguousarray(_upright(array, frame.orientation)), *_size_and_dpi(frame))


def _size_and_dpi(frame: Frame) -> tuple[tuple[int, int], float | None]:
    width, height = frame.size
    # PNG and BMP count whole pixels per metre, so that 300 comes back as 299.9994.
    dpi = round(math.sqrt(math.prod(frame.dpi)), 1) if frame.dpi else None
    return (height, width) if frame.orientation > 4 else frame.size, dpi


def halved_size(picture: Picture, below: float) -> int:
    """The file's longer side, halved until it is under that. It is the size to `decode` for a closer look.

    Only halving averages exactly, and it is also what a JPEG decodes fastest to.
    """
    size = max(picture.original_size)
    while size > _FINEST_DECODE or size >= below:
        size = math.ceil(size / 2)
    return size


def decode_mask(mask: ImageInput, picture: Picture) -> Mask:
    """A user's mask at the picture's working size. Its background is the value that most of its edge has."""
    try:
        frame = _frame(mask, None)
        found = _upright(_foreground(_mask_values(frame)).view(np.uint8) * np.uint8(255), frame.orientation)
    except ImageError as error:
        raise ImageError(f"its mask: {error}") from error
    (height, width), (full_width, full_height) = found.shape, picture.original_size
    tolerance = max(_MASK_ASPECT_TOLERANCE, 1 / min(width, height))
    if abs(width * full_height / (height * full_width) - 1) > tolerance:
        raise ImageError(
            f"its mask is {width}×{height} but the image is {full_width}×{full_height}; "
            "a mask must cover the whole upright image"
        )
    rows, columns = picture.rgb.shape[:2]
    method = cv2.INTER_AREA if width > columns else cv2.INTER_LINEAR
    resized: Mask = cv2.resize(found, (columns, rows), interpolation=method) > 127
    return resized


def _frame(image: ImageInput, size: int | None, grey: bool = False) -> Frame:
    if isinstance(image, str | bytes | os.PathLike):
        return read_frame(image, size, grey)
    array = checked_array(np.asarray(image))
    height, width = array.shape[:2]
    check_pixels(width, height)
    return Frame(array, (width, height))


def _interpolated(array: Array, full: tuple[int, int], factor: int, size: tuple[int, int]) -> Array:
    width, height = size
    if array.shape[:2] == (height, width):
        return array
    # The last block may reach past the frame, so the scale comes from the full size and not the array's.
    across, down = (
        new / min(old / factor, held) for new, old, held in zip(size, full, array.shape[1::-1], strict=True)
    )
    method = cv2.INTER_AREA if min(across, down) < 0.49 else cv2.INTER_LINEAR
    resized = cv2.resize(array, None, fx=across, fy=down, interpolation=method)
    return np.ascontiguousarray(resized[:height, :width])


def _upright(array: Array, orientation: int) -> Array:
    """Undo an EXIF orientation, 1 to 8."""
    turned = cv2.transpose(array) if orientation > 4 else array
    axis = (None, 1, -1, 0)[(orientation - 1) % 4]
    return turned if axis is None else cv2.flip(turned, axis)


def _mask_values(frame: Frame) -> Array:
    """(height, width, channels), unscaled so that 0 and 1 stay apart. Alpha alone, if it draws anything."""
    pixels = frame.pixels
    if not isinstance(pixels, np.ndarray) and not is_deep(pixels):
        pixels = averageable(pixels)
        pixels = pixels.convert("RGB") if pixels.mode == "CMYK" else pixels
    values = np.atleast_3d(np.asarray(pixels))
    if values.shape[2] in (2, 4):
        alpha = values[..., -1:]
        return alpha if alpha.min() < alpha.max() / 2 else values[..., :-1]
    return values


def _foreground(values: Array) -> Mask:
    if values.dtype.kind == "b":
        values = values.view(np.uint8)
    edge = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
    colours, counts = np.unique(edge, axis=0, return_counts=True)
    background = colours[counts.argmax()]
    distance = np.zeros(values.shape[:2], values.dtype)
    for channel, level in zip(np.moveaxis(values, 2, 0), background, strict=True):
        np.maximum(distance, np.maximum(channel, level) - np.minimum(channel, level), out=distance)
    levels = np.unique(distance)
    if not np.isfinite(levels).all():
        raise ImageError("some values are not numbers")
    if len(levels) == 1:
        return np.full(distance.shape, background.any())
    farthest = float(levels[-1])
    if values.dtype.kind != "f" and farthest < _MOST_MASK_LABELS:
        threshold = 0.0  # Labels 1, 2, 3 and so on all mark plant.
    else:
        # So do a few flat colours. Many are a soft edge.
        threshold = farthest / (8 if len(levels) <= _MOST_MASK_COLOURS else 2)
    found: Mask = distance > threshold
    return found
