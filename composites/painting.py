"""Drawing on uint8 images. A layer is RGBA, with its colours multiplied by alpha. Points are complex."""

from collections.abc import Sequence

import cv2
import numpy as np

from composites.chance import Array, Size

_BITS = 4


def size_of(image: Array) -> Size:
    return image.shape[1], image.shape[0]


def layer(size: Size, colour: Array | None = None) -> Array:
    """Transparent, unless it has a colour."""
    blank = np.zeros((max(2, size[1]), max(2, size[0]), 4), np.uint8)
    return blank if colour is None else cv2.rectangle(blank, (0, 0), size_of(blank), ink(colour), cv2.FILLED)


def ink(colour: Array | None) -> list[float]:
    """None erases."""
    return [0] * 4 if colour is None else [*np.clip(colour, 0, 255).tolist(), 255]


def fill(image: Array, outline: Array, colour: Array | None) -> None:
    cv2.fillPoly(image, [_fixed(outline)], ink(colour), cv2.LINE_AA, _BITS)


def stroke(image: Array, lines: Sequence[Array] | Array, colour: Array | None, width: float) -> None:
    points = [_fixed(line) for line in lines]
    cv2.polylines(image, points, False, ink(colour), max(1, round(width)), cv2.LINE_AA, _BITS)


def box(
    image: Array, corner: complex, extent: complex, colour: Array | None, width: int = cv2.FILLED
) -> None:
    corners = [(round(point.real), round(point.imag)) for point in (corner, corner + extent)]
    cv2.rectangle(image, corners[0], corners[1], ink(colour), width)


def ring(points: int = 48) -> Array:
    return np.exp(2j * np.pi * np.arange(points + 1) / points)


def shade(image: Array, factor: Array) -> Array:
    """The colours times a (height, width) float32 field. Alpha stays."""
    levels = cv2.convertScaleAbs(cv2.max(factor, 0), alpha=128)
    channels = [levels] * 3 + [np.full_like(levels, 128)] * (image.shape[2] - 3)
    return cv2.multiply(image, cv2.merge(channels), scale=1 / 128)


def tinge(image: Array, colour: Array, share: Array) -> Array:
    """Mix a colour in by a (height, width) float32 share. Alpha stays."""
    plain = layer(size_of(image), colour)
    if image.shape[2] == 4:
        plain = cv2.multiply(plain, cv2.merge([image[..., 3]] * 4), scale=1 / 255)
    else:
        plain = cv2.cvtColor(plain, cv2.COLOR_RGBA2RGB)
    return cv2.blendLinear(plain, image, share, 1 - share)


def lay(image: Array, top: Array) -> None:
    """Put a layer of the same size over an RGB image or another layer."""
    x, y, width, height = cv2.boundingRect(cv2.extractChannel(top, 3))
    if width:
        window, channels = np.s_[y : y + height, x : x + width], image.shape[2]
        through = cv2.merge([255 - top[window][..., 3]] * channels)
        colours = top[window] if channels == 4 else cv2.cvtColor(top[window], cv2.COLOR_RGBA2RGB)
        image[window] = cv2.add(cv2.multiply(image[window], through, scale=1 / 255), colours)


def placed(sprite: Array, size: Size, centre: complex, turn: complex) -> Array:
    """A layer of `size` with the sprite on it. `turn` turns and scales."""
    if abs(turn) < 0.7:
        smaller = [max(2, round(side * abs(turn))) for side in size_of(sprite)]
        sprite, turn = cv2.resize(sprite, smaller, interpolation=cv2.INTER_AREA), turn / abs(turn)
    shift = centre - turn * complex(*size_of(sprite)) / 2
    matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
    return cv2.warpAffine(sprite, matrix, size)


def blurred(image: Array, sigma: float) -> Array:
    """A wide blur is done on a smaller image."""
    if sigma < 3:
        return cv2.GaussianBlur(image, (0, 0), max(sigma, 0.1))
    small = [max(2, round(side * 2 / sigma)) for side in size_of(image)]
    reduced = cv2.resize(cv2.blur(image, (int(sigma / 2),) * 2), small)
    return cv2.resize(cv2.GaussianBlur(reduced, (0, 0), 2), size_of(image))


def _fixed(line: Array) -> Array:
    pairs = np.ascontiguousarray(line, np.complex128).view(np.float64).reshape(-1, 2)
    return np.rint(pairs * 2**_BITS).astype(np.int32)
