"""Any layout of pixels to 8 bits, and any colour space to sRGB."""

import io
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from leafcore.arrays import Array
from leafcore.errors import ImageError

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

_STRIP_PIXELS = 4_000_000
_PROFILE_MODES = {"RGB ": "RGB", "GRAY": "L", "CMYK": "CMYK"}


def checked_array(array: Array) -> Array:
    """An array that is (height, width), or has 2 to 4 channels last."""
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels > 4 or not array.size or array.dtype.kind not in "buif":
        raise ImageError(
            f"an array of {array.dtype} with shape {array.shape} is not an image; "
            "give numbers as (height, width), (height, width, 3) or (height, width, 4)"
        )
    return array[..., 0] if array.ndim == 3 and channels == 1 else array


def eight_bit(array: Array) -> Array:
    """uint16 spans its whole range. Other types span 0 to 1, 255 or 65535, whichever first holds them."""
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "u" and array.dtype.itemsize == 2:
        return (array >> 8).astype(np.uint8)
    low, high = float(array.min()), float(array.max())
    # Resampling leaves floats a little outside their range.
    white = next((white for white in (1, 255, 65535) if high <= 1.25 * white), 0)
    if not white or not low >= -0.25 * white:
        raise ImageError(f"pixel values run from {low:g} to {high:g}; scale them to 0–1 or 0–255")
    scaled = np.multiply(array, 255 / white, dtype=np.float32)
    rounded: Array = scaled.clip(0, 255, out=scaled).round(out=scaled).astype(np.uint8)
    return rounded


def is_deep(image: Image.Image) -> bool:
    """Whether it is grey of more than 8 bits."""
    return image.mode == "F" or image.mode.startswith("I")


def averageable(pixels: Image.Image | Array) -> Image.Image:
    """As L, RGB, CMYK or premultiplied RGBa, in which hidden colours cannot bleed into an edge."""
    if isinstance(pixels, np.ndarray) or is_deep(pixels):
        pixels = Image.fromarray(eight_bit(np.asarray(pixels)))
    if pixels.has_transparency_data:
        return (pixels if pixels.mode == "RGBA" else pixels.convert("RGBA")).convert("RGBa")
    if pixels.mode in ("L", "RGB", "CMYK"):
        return pixels
    return pixels.convert("L" if pixels.mode == "1" else "RGB")


def reduced(pixels: Image.Image | Array, factor: int, grey: bool = False) -> tuple[Array, str]:
    """The means of blocks of `factor` × `factor` pixels, and their mode, which is one of `averageable`.

    With `grey`, RGB becomes L.
    """
    if isinstance(pixels, np.ndarray) or is_deep(pixels):
        pixels = averageable(pixels)
    rows = factor * max(1, _STRIP_PIXELS // (factor * pixels.width))
    if rows >= pixels.height:
        strips: Iterable[Image.Image] = [pixels]
    else:
        # Converting a huge picture whole would hold it two or three times.
        tops = range(0, pixels.height, rows)
        strips = (pixels.crop((0, top, pixels.width, min(top + rows, pixels.height))) for top in tops)
    smaller = (averageable(strip).reduce(factor) for strip in strips)
    parts = [part.convert("L") if grey and part.mode == "RGB" else part for part in smaller]
    return np.concatenate([np.asarray(part) for part in parts]), parts[0].mode


def to_srgb(array: Array, mode: str, profile: bytes | None) -> tuple[Array, Array | None]:
    """Colour laid over white, and alpha if any of it is transparent, from a mode of `averageable`."""
    transform = _transform(profile, mode) if profile else None
    if mode == "RGB" and transform is None:
        return array, None
    image = Image.frombytes(mode, array.shape[1::-1], array.tobytes())
    if mode == "RGBa":
        image = image.convert("RGBA")
    colour = transform.apply(image.convert(transform.input_mode)) if transform else image.convert("RGB")
    if mode != "RGBa" or array[..., 3].min() == 255:
        return np.array(colour), None
    alpha = image.getchannel("A")
    return np.array(Image.composite(colour, Image.new("RGB", image.size, "white"), alpha)), np.array(alpha)


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCmsTransform | None:
    """None if the profile is sRGB in effect, or is damaged or meant for other pixels, as viewers have it."""
    from PIL import ImageCms

    space = _PROFILE_MODES.get(profile[16:20].decode("latin-1"))
    if space is None or not (space == mode or (mode == "RGBa" and space != "CMYK")):
        return None
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), space, "RGB")
    except ImageCms.PyCMSError:
        return None
    if space != "RGB":
        return transform
    lattice = (np.indices((16, 16, 16)).reshape(3, 64, 64).T * 17).astype(np.uint8)
    moved = np.asarray(transform.apply(Image.fromarray(lattice)), np.int16) - lattice
    return transform if np.abs(moved).max() > 2 else None
