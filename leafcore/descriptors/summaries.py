"""Ways to sum up many measurements in a few values that change smoothly, and to name those values."""

from collections.abc import Iterable, Sequence
from itertools import combinations_with_replacement, product

import numpy as np

from leafcore.arrays import Array


def percentiles(values: Array, ranks: Sequence[float]) -> Array:
    """Nearest-rank percentiles along the last axis."""
    return np.sort(values)[..., (np.array(ranks) / 100 * (values.shape[-1] - 1) + 0.5).astype(int)]


def soft_bins(values: Array, count: int) -> Array:
    """(..., count, n) weights that share each of (..., n) values from 0 to 1 between its two nearest bins.

    >>> soft_bins(np.array([0, 0.75]), 3).T.tolist()
    [[1.0, 0.0, 0.0], [0.0, 0.5, 0.5]]
    """
    positions = values.astype(np.float32).clip(0, 1)[..., None, :] * (count - 1)
    weights: Array = positions - np.arange(count, dtype=np.float32)[:, None]
    np.subtract(1, np.abs(weights, out=weights), out=weights)
    return weights.clip(0, 1, out=weights)


def histogram(bins: Array) -> Array:
    """Square roots of the shares in `soft_bins`. The root evens out the noise of full and empty bins."""
    roots: Array = np.sqrt(bins.mean(axis=-1))
    return roots


def joint_histogram(first: Array, second: Array) -> Array:
    """`histogram` over every pair of bins of two `soft_bins`."""
    roots: Array = np.sqrt(first @ second.swapaxes(-1, -2) / first.shape[-1])
    return roots


def log_covariance(values: Array) -> Array:
    """Upper triangle of the matrix logarithm of the covariance of (..., variables, n) values."""
    centred = values - values.mean(axis=-1, keepdims=True)
    variances, axes = np.linalg.eigh((centred @ centred.swapaxes(-1, -2)).astype(float) / values.shape[-1])
    logarithm: Array = axes * np.log(np.abs(variances) + 1e-5)[..., None, :] @ axes.swapaxes(-1, -2)
    return logarithm[..., ~np.tri(values.shape[-2], k=-1, dtype=bool)]


def pairs_of(names: Iterable[str]) -> list[str]:
    """Names for the values of `log_covariance`."""
    return ["_".join(pair) for pair in combinations_with_replacement(names, 2)]


def flat(*groups: Array | Sequence[float]) -> Array:
    """All the values of the groups in one row."""
    return np.concatenate(groups, axis=None)


def named(name: str, meaning: str, **axes: Iterable[object]) -> dict[str, str]:
    """A column for each combination of the axes' values, the last changing fastest.

    >>> named("r{r}", "Reach {r}", r=(2, 4))
    {'r2': 'Reach 2', 'r4': 'Reach 4'}
    """
    cells = [dict(zip(axes, cell, strict=True)) for cell in product(*axes.values())]
    return {name.format(**cell): meaning.format(**cell) for cell in cells}
