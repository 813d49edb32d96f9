"""Grey-level co-occurrence statistics (Haralick et al. 1973, as listed by Di Ruberto and Putzu 2014)."""

from functools import cache
from typing import Literal

import numpy as np
from pydantic import Field, field_validator

from leafcore.arrays import Array, Mask, compiled
from leafcore.descriptors.histograms import entropy
from leafcore.errors import ImageError
from leafcore.parts import Descriptor
from leafcore.specimen import Specimen

# Rows down and columns right to the neighbour. Angles run anticlockwise, and pairs count both ways.
_STEPS = {0: (0, 1), 45: (1, -1), 90: (1, 0), 135: (1, 1)}
_STATISTICS = {
    "autocorrelation": "mean of i × j",
    "contrast": "mean of (i − j)²",
    "correlation": "correlation of i and j",
    "cluster_prominence": "fourth central moment of i + j",
    "cluster_shade": "third central moment of i + j",
    "dissimilarity": "mean of |i − j|",
    "energy": "sum of the squared shares",
    "entropy": "entropy of (i, j) in bits",
    "homogeneity": "mean of 1 / (1 + (i − j)²)",
    "maximum_probability": "share of the commonest (i, j)",
    "variance": "variance of i",
    "sum_average": "mean of i + j",
    "sum_variance": "variance of i + j",
    "sum_entropy": "entropy of i + j in bits",
    "difference_variance": "variance of |i − j|",
    "difference_entropy": "entropy of |i − j| in bits",
    "information_correlation_1": "− mutual information of i and j / entropy of i",
    "information_correlation_2": "√(1 − exp(−2 × mutual information of i and j))",
    "inverse_difference_normalised": "mean of 1 / (1 + |i − j| / levels)",
    "inverse_difference_moment_normalised": "mean of 1 / (1 + (i − j)² / levels²)",
}


class GLCM(Descriptor):
    """Twenty statistics of the grey levels i and j of adjacent leaf pixels, in each direction."""

    levels: int = Field(32, ge=2, le=256)
    angles: tuple[Literal[0, 45, 90, 135], ...] = Field((0, 45, 90, 135), min_length=1)

    @field_validator("angles")
    @classmethod
    def _each_once(cls, angles: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(dict.fromkeys(angles))

    def columns(self) -> dict[str, str]:
        return {
            f"{name}_{angle}": f"{meaning}, for neighbours at {angle}°"
            for angle in self.angles
            for name, meaning in _STATISTICS.items()
        }

    def describe(self, specimen: Specimen) -> Array:
        steps = np.array([_STEPS[angle] for angle in self.angles])
        counts = co_occurrences(specimen.grey, specimen.mask, self.levels, steps)
        totals = counts.sum(axis=(1, 2), keepdims=True)
        if not totals.all():
            raise ImageError(f"the leaf is too thin to have neighbours at {self.angles[totals.argmin()]}°")
        return haralick_statistics((counts + counts.transpose(0, 2, 1)) / (2 * totals)).ravel()


@compiled
def co_occurrences(grey: Array, mask: Mask, levels: int, steps: Array) -> Array:
    """(steps, levels, levels) counts of the grey levels of pixel pairs that both lie in the mask.

    `grey` is (height, width) uint8, cut evenly into `levels`. Each of the (n, 2) `steps` leads from a pixel
    to its neighbour, by 0 or 1 rows down and -1 to 1 columns right (Haralick et al. 1973, section II).

    >>> grey = np.uint8([[0, 0, 255], [0, 255, 255]])
    >>> co_occurrences(grey, np.ones((2, 3), bool), 2, np.array([[0, 1]])).tolist()
    [[[1, 2], [0, 1]]]
    """
    height, width = grey.shape
    # Background, and a margin, get a level of their own: the counting loop then needs no test.
    coded = np.full((height + 1, width + 2), levels, np.uint16)
    for y in range(height):
        for x in range(width):
            coded[y, x + 1] = (grey[y, x] * levels) >> 8 if mask[y, x] else levels
    counts = np.zeros((len(steps), levels + 1, levels + 1), np.int32)
    for y in range(height):
        inside = np.flatnonzero(mask[y])
        if len(inside):
            first, stop = inside[0] + 1, inside[-1] + 2
            here = coded[y, first:stop]
            for step in range(len(steps)):
                there = coded[y + steps[step, 0], first + steps[step, 1] : stop + steps[step, 1]]
                table = counts[step]
                for x in range(len(here)):
                    table[here[x], there[x]] += 1
    return counts[:, :levels, :levels]


@cache
def _diagonals(levels: int) -> tuple[Array, Array]:
    """i + j and |i − j| of each cell of a flattened matrix."""
    i, j = np.indices((levels, levels)).reshape(2, -1)
    return i + j, np.abs(i - j)


def haralick_statistics(shares: Array) -> Array:
    """(n, 20) `_STATISTICS` of (n, levels, levels) symmetric co-occurrence matrices that each sum to 1.

    On a chessboard, neighbours always differ by one level:

    >>> values = dict(zip(_STATISTICS, haralick_statistics(np.array([[[0, 0.5], [0.5, 0]]]))[0].tolist()))
    >>> values["contrast"], values["correlation"], values["entropy"]
    (1.0, -1.0, 1.0)
    """
    levels = shares.shape[1]
    cells, singles = shares.reshape(len(shares), -1), shares.sum(axis=2)
    sums, gaps = (np.array([np.bincount(index, row) for row in cells]) for index in _diagonals(levels))
    level = np.arange(levels)
    mean = singles @ level
    variance = (singles * (level - mean[:, None]) ** 2).sum(axis=1)
    offsets = np.arange(2 * levels - 1) - 2 * mean[:, None]
    spread = sums * offsets**2
    contrast, dissimilarity = gaps @ level**2, gaps @ level
    joint_entropy, single_entropy = entropy(cells), entropy(singles)
    information = np.maximum(2 * single_entropy - joint_entropy, 0)
    flat = variance == 0  # Adding it to a divisor gives flat colour a correlation of 1 and no information.
    return np.transpose(
        [
            variance + mean**2 - contrast / 2,
            contrast,
            1 - contrast / (2 * variance + flat),
            (spread * offsets**2).sum(axis=1),
            (spread * offsets).sum(axis=1),
            dissimilarity,
            (cells**2).sum(axis=1),
            joint_entropy,
            gaps @ (1 / (1 + level**2)),
            cells.max(axis=1),
            variance,
            2 * mean,
            spread.sum(axis=1),
            entropy(sums),
            contrast - dissimilarity**2,
            entropy(gaps),
            -information / (single_entropy + flat),
            np.sqrt(1 - np.exp(-2 * information)),
            gaps @ (1 / (1 + level / levels)),
            gaps @ (1 / (1 + (level / levels) ** 2)),
        ]
    )
