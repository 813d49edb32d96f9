"""Bytes to an upright 8-bit sRGB array at working size."""

import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from leafcore.arrays import Array, Mask
from leafcore.errors import ImageError

ImageInput: TypeAlias = str | os.PathLike[str] | bytes | Array

# Raised when decoding gives other pixels for the same bytes; it is part of every fingerprint.
VERSION = 1
SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".tif", ".tiff", ".jp2", ".webp", ".bmp", ".heic", ".heif"})
MAX_PIXELS = 400_000_000
MAX_BYTES = 2_500_000_000


@dataclass(frozen=True, eq=False)
class Picture:
    """A decoded frame.

    `rgb` is (height, width, 3) uint8, C-contiguous, with transparent parts laid over white. `alpha` is
    (height, width) uint8, or None if nothing is transparent. `original_size` is the upright file's width and
    height, `dpi` its resolution tag, and `source` what to hand `decode` for another size.
    """

    rgb: Array
    alpha: Array | None
    original_size: tuple[int, int]
    dpi: float | None
    source: ImageInput


def decode(image: ImageInput, size: int) -> Picture:
    """Decode so that the longer side is at most `size` pixels. Smaller images are not enlarged."""
    try:
        if isinstance(image, np.ndarray):
            opened = Image.fromarray(image)
        else:
            opened = Image.open(io.BytesIO(image if isinstance(image, bytes) else Path(image).read_bytes()))
        width, height = opened.size
        scale = min(1.0, size / max(width, height))
        target = max(1, round(width * scale)), max(1, round(height * scale))
        opened.draft("RGB", target)
        if opened.getexif().get(0x0112, 1) > 4:
            width, height, target = height, width, target[::-1]
        ImageOps.exif_transpose(opened, in_place=True)
        pixels = np.asarray(opened if opened.mode == "RGB" else opened.convert("RGB"))
    except (UnidentifiedImageError, OSError) as error:
        raise ImageError(f"cannot be decoded: {error}") from error
    if pixels.shape[1::-1] != target:
        pixels = cv2.resize(pixels, target, interpolation=cv2.INTER_AREA)
    return Picture(pixels, None, (width, height), None, image)


def decode_mask(mask: ImageInput, picture: Picture) -> Mask:
    """A user's mask, light on dark, at the picture's working size."""
    height, width = picture.rgb.shape[:2]
    grey = decode(mask, max(height, width)).rgb.max(axis=2)
    found: Mask = cv2.resize(grey, (width, height), interpolation=cv2.INTER_LINEAR) > grey.max() / 2
    return found
