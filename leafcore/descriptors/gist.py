"""The GIST descriptor (Oliva and Torralba 2001), sized as in Ariyapadath (2021)."""

from functools import cache
from itertools import product

import cv2
import numpy as np

from leafcore.arrays import Array, compiled
from leafcore.parts import Descriptor
from leafcore.specimen import Specimen

SIDE, MARGIN = 200, 20
_PADDED = SIDE + 2 * MARGIN
_ORIENTATIONS, _CELLS = 8, 4
FREQUENCIES = tuple(0.3 / 1.85**scale for scale in range(4))  # Cycles per pixel.
# A response's magnitude varies slowly, so a cell's mean needs only every few pixels of it.
_STRIDES = (2, 5, 5, 10)
_NEGLIGIBLE_GAIN = 2e-3


class GIST(Descriptor):
    """Mean response of Gabor filters at 4 scales and 8 orientations, in 4×4 cells of the view at 200×200."""

    def columns(self) -> dict[str, str]:
        return {
            f"s{s}_o{o}_y{y}_x{x}": f"response to {1 / f:.1f}-pixel waves at {22.5 * o}° in cell {y}, {x}"
            for s, f in enumerate(FREQUENCIES)
            for o, y, x in product(range(_ORIENTATIONS), range(_CELLS), range(_CELLS))
        }

    def describe(self, specimen: Specimen) -> Array:
        even = even_contrast(cv2.resize(specimen.grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA))
        padded = cv2.copyMakeBorder(even, MARGIN, MARGIN, MARGIN, MARGIN, cv2.BORDER_REFLECT)
        spectrum = cv2.dft(padded, flags=cv2.DFT_COMPLEX_OUTPUT).view(np.complex64).ravel()
        means = []
        for frequency, stride in zip(FREQUENCIES, _STRIDES, strict=True):
            side, cell = _PADDED // stride, SIDE // _CELLS // stride
            inner = slice(MARGIN // stride, -MARGIN // stride)
            folded = _fold(spectrum, *_folding(frequency, stride), _ORIENTATIONS * side**2)
            bands = folded.view(np.float32).reshape(_ORIENTATIONS, side, side, 2)
            for band in bands:
                cv2.idft(band, band)
            strength = np.abs(folded.reshape(_ORIENTATIONS, side, side)[:, inner, inner])
            pooling = np.eye(_CELLS, dtype=np.float32).repeat(cell, axis=0) / cell
            means.append(pooling.T @ strength @ pooling)
        return np.ravel(means)


def even_contrast(grey: Array) -> Array:
    """(200, 200) float32: the logarithm of a uint8 image, less its local mean, over its local contrast."""
    basis = _low_pass()

    def blurred(image: Array) -> Array:
        smooth: Array = basis @ (basis.T @ image @ basis) @ basis.T
        return smooth

    detail = cv2.LUT(grey, np.log1p(np.arange(256, dtype=np.float32)))
    detail -= blurred(detail)
    evened: Array = detail / (0.2 + np.sqrt(np.abs(blurred(detail**2))))
    return evened


def gabor_gains(frequency: float) -> Array:
    """(8, 240, 240) transfer functions of one scale, in the order of an FFT. Angles run clockwise."""
    cycles = np.fft.fftfreq(_PADDED)
    waves = cycles + 1j * cycles[:, None]
    turns = np.angle(waves * np.exp(-1j * np.pi * np.arange(_ORIENTATIONS) / _ORIENTATIONS)[:, None, None])
    gains: Array = np.exp(-3.5 * (np.abs(waves) / frequency - 1) ** 2 - 2 * np.pi * turns**2)
    return gains


@cache
def _low_pass() -> Array:
    """Cosines B such that B Bᵀ is a Gaussian blur with mirrored edges that halves 4 cycles per image."""
    cycles = np.arange(32) / 2
    cosines = np.cos(2 * np.pi * np.outer(np.arange(SIDE) + 0.5, cycles) / SIDE)
    basis: Array = cosines / np.linalg.norm(cosines, axis=0) * np.sqrt(0.5 ** ((cycles / 4) ** 2))
    return basis.astype(np.float32)


@cache
def _folding(frequency: float, stride: int) -> tuple[Array, Array, Array]:
    """Sources, targets and weights that filter a spectrum and wrap it onto one `stride` times smaller.

    The inverse transform of the wrapped spectrum is the response at the centre of each stride × stride tile.
    """
    gains = gabor_gains(frequency)
    orientation, row, column = kept = np.nonzero(gains > _NEGLIGIBLE_GAIN)
    side, cycles = _PADDED // stride, np.fft.fftfreq(_PADDED)
    centring = np.exp(1j * np.pi * (stride - 1) * (cycles[row] + cycles[column]))
    targets = (orientation * side + row % side) * side + column % side
    weights = gains[kept] * centring / _PADDED**2
    return (row * _PADDED + column).astype(np.uint32), targets.astype(np.uint32), weights.astype(np.complex64)


@compiled
def _fold(spectrum: Array, sources: Array, targets: Array, weights: Array, size: int) -> Array:
    folded = np.zeros(size, np.complex64)
    for index in range(len(weights)):
        folded[targets[index]] += spectrum[sources[index]] * weights[index]
    return folded
