"""Opens the image formats we list, and reads no more of a file's pixels than are needed."""

import io
import math
import os
import struct
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import IO, Any

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from leafcore.arrays import Array
from leafcore.errors import ImageError, OutOfMemoryError

MAX_PIXELS = 400_000_000
MAX_BYTES = 2_500_000_000

# Pillow's names, and ours. The first three are known to it without importing all of its plugins.
_FORMATS = {
    "JPEG": "JPEG",
    "PNG": "PNG",
    "BMP": "BMP",
    "TIFF": "TIFF",
    "JPEG2000": "JPEG 2000",
    "WEBP": "WebP",
    "AVIF": "AVIF",
    "HEIF": "HEIC",
}
_JPEG_REDUCTIONS = {
    1: 0,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
}
_MAX_TIFF_PAGES = 32
_MOST_UNEQUAL = 8
_settings_lock = threading.Lock()

type _Loader = Callable[[Any, IO[bytes], int], tuple[Image.Image | Array, int]]


@dataclass(frozen=True, eq=False)
class Frame:
    """Pixels as stored, `factor` times smaller than the file's `size`, and how to show them.

    `dpi` is the resolution tag, across and down.
    """

    pixels: Image.Image | Array
    size: tuple[int, int]
    factor: int = 1
    orientation: int = 1
    profile: bytes | None = None
    dpi: tuple[float, float] | None = None


def read_frame(source: str | os.PathLike[str] | bytes, size: int | None, grey: bool = False) -> Frame:
    """The main picture of a file. Its format may shrink it by a power of two, but not below `size`.

    With `grey`, it may leave out the colours.
    """
    with _opened(source) as stream:
        _check_length(stream)
        with _plain_errors("image"):
            image = _read_header(stream)
        # Pillow calls a JPEG with further pictures in it MPO.
        kind = _FORMATS.get(image.format, "JPEG")
        with _plain_errors(kind):
            if kind == "TIFF":
                _seek_full_page(image)
            check_pixels(*image.size)
            full, dpi = image.size, _dpi(image)
            profile = _jpeg_2000_profile(stream) if kind == "JPEG 2000" else image.info.get("icc_profile")
            loaders: dict[str, _Loader] = {
                "JPEG": partial(_load_jpeg, grey=grey),
                "TIFF": _load_tiff,
                "JPEG 2000": _load_jpeg_2000,
            }
            load = loaders.get(kind, _load_whole)
            pixels, factor = load(image, stream, halving_factor(squared(full, dpi), size) if size else 1)
            # Pillow and libheif turn these two upright themselves.
            orientation = 1 if kind in ("TIFF", "HEIC") else _orientation(image)
    return Frame(pixels, full, factor, orientation, profile if isinstance(profile, bytes) else None, dpi)


def halving_factor(full: tuple[int, int], size: int) -> int:
    """The largest power of two that leaves the longer side at least `size`."""
    return 1 << max(0, (max(full) // size).bit_length() - 1)


def squared(full: tuple[int, int], dpi: tuple[float, float] | None) -> tuple[int, int]:
    """The size at which the pixels are square. Scanners can resolve one direction more finely.

    >>> squared((900, 1200), (300, 600))
    (900, 600)
    """
    if dpi is None or math.isclose(*dpi, rel_tol=0.01):
        return full
    width, height = (max(1, round(side * min(dpi) / own)) for side, own in zip(full, dpi, strict=True))
    return width, height


def check_pixels(width: int, height: int) -> None:
    """Raise ImageError if there are more than MAX_PIXELS."""
    if width * height > MAX_PIXELS:
        raise ImageError(
            f"{width}×{height} is over the limit of {MAX_PIXELS // 10**6} megapixels; save a smaller copy"
        )


def is_lack_of_memory(error: Exception) -> bool:
    """OpenCV and Pillow's decoders have their own ways to say so."""
    if isinstance(error, cv2.error):
        return error.code == cv2.Error.StsNoMem or "bad_alloc" in str(error)
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and "out of memory" in str(error))


@contextmanager
def failing_alone() -> Iterator[None]:
    """Turn a lack of memory during the work on one image into OutOfMemoryError."""
    try:
        yield
    except Exception as error:
        if is_lack_of_memory(error):
            raise OutOfMemoryError from None
        raise


def _opened(source: str | os.PathLike[str] | bytes) -> IO[bytes]:
    try:
        return io.BytesIO(source) if isinstance(source, bytes) else open(os.fspath(source), "rb")
    except (OSError, ValueError) as error:
        raise ImageError(f"cannot be read: {getattr(error, 'strerror', error)}") from error


def _check_length(stream: IO[bytes]) -> None:
    length = stream.seek(0, os.SEEK_END)
    if not length:
        raise ImageError("the file is empty")
    if length > MAX_BYTES:
        raise ImageError(f"{length:,} bytes is over the limit of {MAX_BYTES:,}; save a smaller copy")


def _read_header(stream: IO[bytes]) -> Any:
    with _our_settings(), warnings.catch_warnings(record=True, action="always") as notices:
        for name in _FORMATS:
            if name == "HEIF":
                # Only now, as the import takes longer than decoding a leaf does.
                import_module("pillow_heif").register_heif_opener()
            with suppress(UnidentifiedImageError):
                return Image.open(stream, formats=[name])
    # Pillow tells only in a warning that a format was recognised, and why it then failed.
    for notice in notices:
        name, failed, cause = str(notice.message).partition(" opening failed.")
        if failed:
            raise _unreadable(_FORMATS[name], cause)
    raise ImageError(f"not an image in a supported format ({', '.join(_FORMATS.values())})")


@contextmanager
def _our_settings() -> Iterator[None]:
    """Pillow's limit on pixels is lower than ours. Its settings are global, so they change only briefly."""
    with _settings_lock:
        saved = Image.MAX_IMAGE_PIXELS, Image.WARN_POSSIBLE_FORMATS
        Image.MAX_IMAGE_PIXELS, Image.WARN_POSSIBLE_FORMATS = None, True
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS, Image.WARN_POSSIBLE_FORMATS = saved


def _unreadable(kind: str, cause: str) -> ImageError:
    if "unknown pixel mode" in cause:
        return ImageError(f"this {kind}'s pixel layout is not supported; save it as RGB")
    return ImageError(f"the {kind} file is truncated or damaged")


@contextmanager
def _plain_errors(kind: str) -> Iterator[None]:
    with warnings.catch_warnings():
        # Pillow warns of odd metadata, which says nothing about the pixels.
        warnings.filterwarnings("ignore", module="PIL")
        try:
            yield
        except MemoryError, ImageError, ImportError:
            raise
        except Exception as error:  # Decoders raise nearly every built-in type for damaged input.
            if is_lack_of_memory(error):
                raise MemoryError from error
            if isinstance(error, Image.DecompressionBombError):
                raise ImageError(f"has too many pixels for a {kind} file; save it as TIFF or JPEG") from error
            raise _unreadable(kind, str(error)) from error


def _load_whole(image: Any, stream: IO[bytes], wanted: int) -> tuple[Image.Image | Array, int]:
    image.load()
    return image, 1


def _load_jpeg(image: Any, stream: IO[bytes], wanted: int, grey: bool) -> tuple[Image.Image | Array, int]:
    factor = min(wanted, 8)
    scan_start = max(stream.tell(), sum(len(segment) for _, segment in image.applist))
    stream.seek(0)
    content = stream.read()
    # libjpeg would paint what is missing grey. An end marker before the scan is a thumbnail's.
    if content.rfind(b"\xff\xd9", scan_start) < 0:
        raise EOFError
    if image.mode == "CMYK":
        width, height = image.size
        _, (_, _, drafted_width, _) = image.draft(None, (max(1, width // factor), max(1, height // factor)))
        image.load()
        return image, round(width / drafted_width)
    # OpenCV decodes straight into an array, which saves the copy out of Pillow.
    colour = cv2.IMREAD_GRAYSCALE if grey or image.mode == "L" else cv2.IMREAD_COLOR_RGB
    flags = colour | _JPEG_REDUCTIONS[factor] | cv2.IMREAD_IGNORE_ORIENTATION
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    if pixels is None:
        raise EOFError
    return pixels, factor


def _load_jpeg_2000(image: Any, stream: IO[bytes], wanted: int) -> tuple[Image.Image | Array, int]:
    for level in range(wanted.bit_length() - 1, 0, -1):
        smaller = _read_header(stream)
        smaller.reduce = level
        # It fails if the file has fewer levels, or if Pillow rounds a side differently from OpenJPEG.
        with suppress(OSError, ValueError):
            smaller.load()
            if 0 in smaller.size:
                continue
            smaller.reduce = 0  # The setting hides the method of the same name.
            return smaller, 1 << level
    return _load_whole(image, stream, wanted)


def _jpeg_2000_profile(stream: IO[bytes]) -> bytes | None:
    """Pillow passes over it. It is in the box "colr", within the box "jp2h" (ISO 15444-1, annex I)."""
    stream.seek(0)
    while len(header := stream.read(8)) == 8:
        length, name = struct.unpack(">I4s", header)
        if header.startswith(b"\xff\x4f") or name == b"jp2c" or length < 8:
            break
        if name != b"jp2h":
            content = stream.read(length - 8)
            if name == b"colr" and content[0] in (2, 3):
                return content[3:]
    return None


def _is_reduced_page(image: Any) -> bool:
    return bool(image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 1)


def _seek(image: Any, page: int) -> None:
    with _our_settings():
        image.seek(page)


def _later_pages(image: Any) -> Iterator[int]:
    with suppress(EOFError, SyntaxError, TypeError):
        for page in range(image.tell() + 1, _MAX_TIFF_PAGES):
            _seek(image, page)
            yield page


def _seek_full_page(image: Any) -> None:
    """Some scanners put a preview first."""
    if _is_reduced_page(image):
        _seek(image, next((page for page in _later_pages(image) if not _is_reduced_page(image)), 0))


def _load_tiff(image: Any, stream: IO[bytes], wanted: int) -> tuple[Image.Image | Array, int]:
    full, mode, best, factor = image.size, image.mode, image.tell(), 1
    pages = _read_header(stream)
    _seek(pages, best)
    for page in _later_pages(pages):
        if not _is_reduced_page(pages):
            break
        step = round(full[0] / pages.width)
        fits = all(abs(side - own * step) < step for side, own in zip(full, pages.size, strict=True))
        if fits and step > factor and wanted % step == 0 and pages.mode == mode:
            best, factor = page, step
    _seek(image, best)
    tags = image.tag_v2
    bits = tags.get(ExifTags.Base.BitsPerSample, (1,))[0]
    image.load()
    if not mode.startswith("I;16"):
        return image, factor
    grey = np.asarray(image) << (16 - bits)
    return ~grey if tags.get(ExifTags.Base.PhotometricInterpretation) == 0 else grey, factor


def _exif(image: Image.Image, tag: int) -> Any:
    try:
        return image.getexif().get(tag)
    except SyntaxError, ValueError, OSError, struct.error:
        return None


def _orientation(image: Image.Image) -> int:
    orientation = _exif(image, ExifTags.Base.Orientation)
    return int(orientation) if orientation in range(1, 9) else 1


def _dpi(image: Image.Image) -> tuple[float, float] | None:
    """None unless the file states a believable resolution for both axes."""
    across, down = map(float, image.info.get("dpi", (0, 0)))
    unstated = image.format in ("JPEG", "MPO") and image.info.get("jfif_unit") not in (1, 2)
    if unstated and _exif(image, ExifTags.Base.XResolution) is None:
        return None  # Pillow makes up 72.
    if unstated and (vertical := _exif(image, ExifTags.Base.YResolution)):
        # From EXIF, Pillow takes the horizontal resolution for both.
        down *= float(vertical) / (float(_exif(image, ExifTags.Base.XResolution)) or math.nan)
    if not (1 < across < math.inf and down > 1 and 1 / _MOST_UNEQUAL <= across / down <= _MOST_UNEQUAL):
        return None
    turned = image.format == "TIFF" and _orientation(image) > 4
    return (down, across) if turned else (across, down)
