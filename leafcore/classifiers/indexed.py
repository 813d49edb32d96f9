"""Predictors that keep too many points to compare with them all, and so search an index.

The names and fields of these classes are part of the stored format.
"""

from dataclasses import dataclass

import numpy as np

from leafcore.arrays import Array
from leafcore.classifiers.predictors import Points, log_votes
from leafcore.point_index import PointIndex

NEAREST = 32
_PROBED_SHARE, _FEWEST_PROBED = 1 / 8, 32
# A class that has none of the nearest points is taken to lie this much beyond the last of them.
_BEYOND = 1.25


def _nearest(index: PointIndex, points: Points, count: int) -> tuple[Array, Array]:
    """(n, count) squared distances, ascending, and whose they are. The last repeats if there are too few."""

    def search() -> tuple[Array, Array]:
        cells = max(_FEWEST_PROBED, int(_PROBED_SHARE * len(index.centres)))
        distances, found = index.search(points.values, count, cells)
        last = np.minimum(np.arange(count), (found >= 0).sum(axis=1, keepdims=True) - 1).clip(0)
        return np.take_along_axis(distances, last, 1).clip(0, 1e30), np.take_along_axis(found, last, 1)

    return points.remembered(index, count, search)


@dataclass(eq=False)
class IndexedNeighbours:
    """`Neighbours` among the nearest points that the index finds. `labels` is sorted."""

    index: PointIndex
    labels: Array
    k: int

    def scores(self, points: Points) -> Array:
        distances, found = _nearest(self.index, points, max(NEAREST, self.k))
        labels, rows = self.labels[found], np.arange(len(found))[:, None]
        closeness = (distances[:, :1] + 1e-9) / (distances + 1e-9) * (0.5 / self.k)
        by_class = np.repeat(closeness[:, -1:] / _BEYOND, self.labels[-1] + 1, axis=1)
        np.maximum.at(by_class, (rows, labels), closeness)
        scores: Array = log_votes(labels[:, : self.k], by_class.shape[1]) + by_class
        return scores


@dataclass(eq=False)
class IndexedParzen:
    """`Parzen` with the windows of the nearest points that the index finds. `labels` is sorted."""

    index: PointIndex
    labels: Array
    sigma: float

    def scores(self, points: Points) -> Array:
        distances, found = _nearest(self.index, points, NEAREST)
        labels, counts = self.labels[found], np.bincount(self.labels)
        exponents = distances * np.float32(-0.5 / self.sigma**2)
        windows = exponents - np.log(counts[labels], dtype=np.float32)
        beyond = exponents[:, -1:] * _BEYOND - np.log(counts.max(), dtype=np.float32)
        scores: Array = np.repeat(beyond, len(counts), axis=1)
        np.logaddexp.at(scores, (np.arange(len(found))[:, None], labels), windows)
        return scores
