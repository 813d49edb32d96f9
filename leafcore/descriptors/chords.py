"""The overall shape, from the straight lines between points of the outline."""

import numpy as np

from leafcore.arrays import Array
from leafcore.descriptors.summaries import flat, joint_histogram, named, soft_bins
from leafcore.parts import Descriptor
from leafcore.specimen import Specimen

_STRIDE = 16
_FROM, _TO = np.triu_indices(64, 1)
_LENGTHS, _SKEWS, _TURNS, _SLANTS = 6, 4, 5, 5


class Chords(Descriptor):
    """Lengths of the chords between 64 points of the outline, and the angles at which they meet it."""

    def columns(self) -> dict[str, str]:
        return named(
            "whole_{a}{b}{c}",
            "Root share of the leaf's chords in length bin {a}, skew bin {b} and turn bin {c}",
            a=range(_LENGTHS),
            b=range(_SKEWS),
            c=range(_TURNS),
        ) | named(
            "blade_{a}{b}",
            "Root share of the blade's chords in length bin {a} and slant bin {b}",
            a=range(_LENGTHS),
            b=range(_SLANTS),
        )

    def describe(self, specimen: Specimen) -> Array:
        lengths, start, end = _chords(specimen.outline.whole)
        skew = soft_bins(np.abs(np.angle(start * end)) / np.pi, _SKEWS)
        turn = soft_bins(np.abs(np.angle(start * np.conj(end))) / np.pi, _TURNS)
        whole = joint_histogram(lengths, (skew[:, None] * turn).reshape(-1, len(start)))
        lengths, start, end = _chords(specimen.outline.blade)
        slant = soft_bins(np.abs(start.imag), _SLANTS) + soft_bins(np.abs(end.imag), _SLANTS)
        return flat(whole, joint_histogram(lengths, slant / 2))


def _chords(points: Array) -> tuple[Array, Array, Array]:
    """Each chord's binned length, and the outline's heading relative to it at both ends."""
    headings = np.sign(points[_STRIDE // 2 :: _STRIDE] - np.roll(points, _STRIDE // 2)[::_STRIDE])
    chords = points[::_STRIDE][_TO] - points[::_STRIDE][_FROM]
    lengths, back = np.abs(chords), np.conj(np.sign(chords))
    return soft_bins(lengths / lengths.max(), _LENGTHS), headings[_FROM] * back, headings[_TO] * back
