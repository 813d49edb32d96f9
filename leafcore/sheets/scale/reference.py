"""The scale from a square or a coin whose size the user states."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.errors import InputError
from leafcore.images.decoding import ImageInput, decode
from leafcore.images.morphology import SQUARE, square, to_complex

_SIZE = 1600
_FORM = re.compile(r"(square|coin)\s*[:= ]\s*(\d+(?:[.,]\d+)?)\s*(mm|cm)?", re.IGNORECASE)
# Levels of the distance from the background, as shares of Otsu's: a grey coin stands out less than leaves do.
_LEVELS = (0.35, 0.6, 1.0, 1.4)
_FEWEST_PIXELS, _LARGEST_SHARE = 200, 0.2
# A camera that is tilted enough to stretch it by more would spoil the measurements too.
_MOST_STRETCHED = 1.07
# The RMS distance of the outline from the ideal one, as a share of its size.
_MOST_ASTRAY = 0.012
_AGREEMENT = 0.03


@dataclass(frozen=True)
class Reference:
    """`millimetres` is a square's side or a coin's diameter."""

    shape: str
    millimetres: float

    def __str__(self) -> str:
        return f"{self.shape} of {self.millimetres:g} mm"


@dataclass(frozen=True)
class FoundReference:
    """`centres` has the x and y of each such object in the original, and `radius` reaches their edge."""

    pixels_per_mm: float
    centres: list[tuple[float, float]]
    radius: float

    def covers(self, x: float, y: float) -> bool:
        return any(math.dist(centre, (x, y)) < self.radius for centre in self.centres)


def parse_reference(text: str) -> Reference:
    """Raises InputError unless it names a shape and a size.

    >>> parse_reference("Square: 2 cm")
    Reference(shape='square', millimetres=20.0)
    """
    if not (parts := _FORM.fullmatch(text.strip())) or not (size := float(parts[2].replace(",", "."))):
        raise InputError(
            f"{text!r} is no reference; give its shape and size in mm, as in square:20 or coin:23.25"
        )
    return Reference(parts[1].lower(), size * (10 if (parts[3] or "").lower() == "cm" else 1))


def find_reference(image: ImageInput, reference: Reference) -> FoundReference | None:
    """None unless all that has its shape, on a plain background, has one size."""
    picture = decode(image, _SIZE)
    distance = _from_background(picture.rgb)
    otsu = cv2.threshold(distance, 0, 255, cv2.THRESH_OTSU)[0]
    areas: dict[complex, float] = {}
    for level in _LEVELS:
        for outline in _outlines(distance, level * otsu):
            centre = complex(to_complex(outline).mean())
            known = any(abs(centre - other) < area**0.5 / 2 for other, area in areas.items())
            if not known and _has_shape(outline, reference.shape):
                areas[centre] = _area(distance, outline)
    sizes = np.sqrt(list(areas.values())) * (1 if reference.shape == "square" else 2 / math.sqrt(math.pi))
    if not areas or np.ptp(sizes) > _AGREEMENT * sizes.mean():
        return None
    across, down = np.divide(picture.original_size, picture.rgb.shape[1::-1]).tolist()
    size = float(sizes.mean()) * math.sqrt(across * down)
    centres = [(centre.real * across, centre.imag * down) for centre in areas]
    return FoundReference(size / reference.millimetres, centres, size / 2)


def _from_background(rgb: Array) -> Array:
    """uint8. The background's colour is followed across the frame, as the light changes."""
    small = cv2.resize(rgb, (64, 64), interpolation=cv2.INTER_AREA).astype(np.float32)
    rim = np.concatenate([small[2], small[-3], small[:, 2], small[:, -3]])
    apart = np.linalg.norm(small - np.median(rim, axis=0), axis=2)
    bare = (apart < max(20, 2 * np.quantile(apart, 0.25))).astype(np.float32)
    blurred = cv2.GaussianBlur(np.dstack([small * bare[..., None], bare]), (0, 0), 10)
    background = cv2.resize(blurred[..., :3] / (blurred[..., 3:] + 1e-9), rgb.shape[1::-1])
    distance: Array = cv2.convertScaleAbs(np.linalg.norm(rgb - background, axis=2), alpha=3**-0.5)
    return distance


def _outlines(distance: Array, level: float) -> Iterator[Array]:
    objects = cv2.morphologyEx((distance > level).view(np.uint8), cv2.MORPH_OPEN, SQUARE)
    contours, hierarchy = cv2.findContours(objects, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    for number, contour in enumerate(contours):
        is_hole = hierarchy[0, number, 3] >= 0
        if not is_hole and _FEWEST_PIXELS < cv2.contourArea(contour) < _LARGEST_SHARE * distance.size:
            yield contour


def _has_shape(outline: Array, shape: str) -> bool:
    (x, y), (width, height), degrees = (
        cv2.minAreaRect(outline) if shape == "square" else cv2.fitEllipse(outline)
    )
    if not max(width, height) < _MOST_STRETCHED * min(width, height) + 1:
        return False
    own = (to_complex(outline) - complex(x, y)) / np.exp(1j * math.radians(degrees))
    across, down = np.abs(own.real) / width, np.abs(own.imag) / height
    reach = np.maximum(across, down) if shape == "square" else np.hypot(across, down)
    return bool(reach.std() < _MOST_ASTRAY + 0.3 / width)


def _area(distance: Array, outline: Array) -> float:
    """Within the line where the object's own contrast is halved, which no blur moves."""
    x, y, width, height = cv2.boundingRect(outline)
    band = max(2, width // 25)
    top, left = max(0, y - 2 * band), max(0, x - 2 * band)
    near = distance[top : y + height + 2 * band, left : x + width + 2 * band]
    filled = cv2.drawContours(np.zeros_like(near), [outline], -1, [1], cv2.FILLED, offset=(-left, -top))
    core, inner = (cv2.erode(filled, square(2 * times * band + 1)) > 0 for times in (1, 2))
    edge = (cv2.dilate(filled, square(2 * band + 1)) > 0) & ~core
    inside, outside = np.median(near[core & ~inner]), np.median(near[~edge & ~core])
    cover = (near[edge] - outside) / max(1, inside - outside)
    return float(np.count_nonzero(core) + np.clip(2 * cover - 0.5, 0, 1).sum())
