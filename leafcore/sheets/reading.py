"""What is printed on a sheet for machines and for measuring: its barcodes and its ruler."""

from dataclasses import dataclass

from leafcore.images.decoding import ImageInput, decode_detail, naming
from leafcore.images.files import failing_alone
from leafcore.sheets.barcodes.decoding import Barcode, find_barcodes
from leafcore.sheets.scale.reference import find_reference, parse_reference
from leafcore.sheets.scale.ruler import Ruler, find_ruler


@dataclass(frozen=True)
class SheetReading:
    """`dpi` is the file's resolution tag."""

    barcodes: list[Barcode]
    ruler: Ruler | None
    dpi: float | None


@failing_alone()
def read_sheet(image: ImageInput) -> SheetReading:
    """Both, for the price of one decoding. Raises ImageError if the file cannot be read."""
    detail = decode_detail(image)
    return SheetReading(find_barcodes(detail), find_ruler(detail), detail.dpi)


def read_barcodes(image: ImageInput) -> list[str]:
    """The text of each barcode, from the top down. `image` is a path, the bytes of a file, or an array.

    >>> import numpy as np, zxingcpp
    >>> code = zxingcpp.create_barcode("K000123", zxingcpp.BarcodeFormat.Code128).to_image(scale=2)
    >>> read_barcodes(np.pad(code, 700, constant_values=255))
    ['K000123']
    """
    with naming(image):
        return [code.text for code in find_barcodes(decode_detail(image))]


def read_scale(image: ImageInput, reference: str | None = None) -> float | None:
    """Pixels of the original image per millimetre, from its ruler. None if it has none, or in any doubt.

    A `reference` such as "square:20" or "coin:23.25" names an object to go by instead, with its side or
    diameter in millimetres.

    >>> import numpy as np
    >>> image = np.full((800, 1200), 255, np.uint8)
    >>> for millimetre in range(101):
    ...     image[100 : 140 if millimetre % 10 == 0 else 120, 200 + 8 * millimetre] = 0
    >>> round(read_scale(image), 2)
    8.0
    """
    with naming(image):
        found = (
            find_reference(image, parse_reference(reference))
            if reference
            else find_ruler(decode_detail(image))
        )
    return found.pixels_per_mm if found else None
