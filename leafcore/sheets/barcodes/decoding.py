"""Decodes the barcodes of a frame."""

from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np
from zxingcpp import BarcodeFormat, BarcodeFormats, read_barcodes

from leafcore.arrays import Array
from leafcore.images.decoding import Detail
from leafcore.images.strips import Strip
from leafcore.sheets.barcodes.places import find_places

# Plain Code 39, since its variants would rewrite a catalogue number that happens to fit them.
_BARS = BarcodeFormats(
    [
        *(BarcodeFormat.Code39Std, BarcodeFormat.Code93, BarcodeFormat.Code128),
        *(BarcodeFormat.Codabar, BarcodeFormat.ITF, BarcodeFormat.EAN13),
    ]
)
_MOSAICS = BarcodeFormats([BarcodeFormat.DataMatrix, BarcodeFormat.QRCode, BarcodeFormat.Aztec])
# These have no check digit, so a blurred one can be misread.
_UNCHECKED = ("Code 39", "Codabar", "ITF")
# Of each kind: how many places are always tried, and how many more while there is no code at all.
_FIRST_PLACES, _MORE_PLACES = 5, 20
# Along a sheet, so that the narrowest bar has the two or three that the decoder wants.
_ENOUGH_PIXELS = 8000
_SHORTEST, _MOST_LINES = 4, 24


@dataclass(frozen=True)
class Barcode:
    """`corners` has the x and y of each, in the original image."""

    text: str
    symbology: str
    corners: list[tuple[float, float]]


def find_barcodes(detail: Detail) -> list[Barcode]:
    """Each text once, from the top of the sheet down."""
    bars, mosaics = find_places(detail.grey)
    zoom = int(np.clip(round(_ENOUGH_PIXELS / max(detail.grey.shape)), 2, 4))
    found: dict[str, Barcode] = {}

    def is_unread(place: Strip) -> bool:
        [middle] = detail.in_original([place.corner + complex(place.length, place.height) / 2 * place.along])
        return all(
            cv2.pointPolygonTest(np.array(code.corners, np.float32), middle, False) < 0
            for code in found.values()
        )

    bars_left, mosaics_left = filter(is_unread, bars), enumerate(filter(is_unread, mosaics))
    for count in (_FIRST_PLACES, _MORE_PLACES):
        for place in islice(bars_left, count):
            found = _bars_at(detail, place, zoom) | found
        for rank, place in islice(mosaics_left, count):
            found = _mosaics_at(detail, place, zoom if zoom > 2 or rank < 2 else 1) | found
        if found:
            break
    whole = [code for code in found.values() if not any(_is_part(code, other) for other in found.values())]
    return sorted(whole, key=lambda code: min(y for _, y in code.corners))


def _is_part(code: Barcode, other: Barcode) -> bool:
    """A line that leaves an ITF code early still reads as one."""
    return code.symbology == other.symbology == "ITF" and code.text != other.text and code.text in other.text


def _bars_at(detail: Detail, place: Strip, zoom: int) -> dict[str, Barcode]:
    """A code without a check digit counts only if two ways of reading it agree."""
    pixels = place.cut(detail.grey)
    # Averaging along the bars takes out noise, and leaves the decoder few lines to try.
    rows = max(1, min(len(pixels) // 2, _MOST_LINES))
    pixels = cv2.resize(pixels, (pixels.shape[1], rows), interpolation=cv2.INTER_AREA)
    readings = [_read(detail, place, pixels, _BARS, (wider, 1)) for wider in (1, zoom)]
    if not readings[0] or readings[0].keys() != readings[1].keys():
        readings.append(_read(detail, place, _sharpened(pixels), _BARS, (zoom, 1)))
        if any(readings):
            readings.append(_read(detail, place, pixels, _BARS, (zoom + 1, 1)))
    return {
        text: code
        for reading in readings
        for text, code in reading.items()
        if code.symbology not in _UNCHECKED or sum(text in other for other in readings) > 1
    }


def _mosaics_at(detail: Detail, place: Strip, zoom: int) -> dict[str, Barcode]:
    pixels = place.cut(detail.grey)
    found = _read(detail, place, pixels, _MOSAICS, (1, 1))
    return found if found or zoom == 1 else _read(detail, place, _sharpened(pixels), _MOSAICS, (zoom, zoom))


def _sharpened(pixels: Array) -> Array:
    return cv2.addWeighted(pixels, 2.5, cv2.GaussianBlur(pixels, (0, 0), 1), -1.5, 0)


def _read(
    detail: Detail, place: Strip, pixels: Array, formats: BarcodeFormats, zoom: tuple[int, int]
) -> dict[str, Barcode]:
    """The codes in a place's `pixels`, enlarged by `zoom` across and down."""
    enlarged = cv2.resize(pixels, None, fx=zoom[0], fy=zoom[1], interpolation=cv2.INTER_CUBIC)
    square = formats is _MOSAICS
    codes = {}
    for code in read_barcodes(enlarged, formats, try_rotate=square, try_downscale=square, try_invert=False):
        at = code.position
        points = at.top_left, at.top_right, at.bottom_right, at.bottom_left
        corners = [
            place.corner + complex(point.x / zoom[0], point.y * place.height / len(enlarged)) * place.along
            for point in points
        ]
        # The blank that must lie beyond either end may be only the end of the place.
        cut_short = not square and not all(
            4 * zoom[0] < point.x < enlarged.shape[1] - 4 * zoom[0] for point in points
        )
        if len(code.text.strip()) >= _SHORTEST and not (cut_short and str(code.format) in _UNCHECKED):
            codes[code.text] = Barcode(code.text, str(code.format), detail.in_original(corners))
    return codes
