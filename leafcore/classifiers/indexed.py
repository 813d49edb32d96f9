"""Predictors that keep too many points to compare with them all, and so search an index by Faiss.

They are stored as plain arrays like the other predictors, and the index is put together on first use.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from leafcore.arrays import Array
from leafcore.classifiers.predictors import Points, log_votes

NEAREST = 32
_PROBED_CELLS = 32
# A class that has none of the nearest points is taken to lie this much beyond the last of them.
_BEYOND = 1.25


@dataclass(eq=False)
class PointIndex:
    """An inverted file: each of the `points` is in the cell of the nearest of the `centres`."""

    points: Array
    centres: Array
    cells: Array

    @classmethod
    def of(cls, points: Array, seed: int) -> Self:
        import faiss

        count = int(2 * np.sqrt(len(points)))
        means = faiss.Kmeans(points.shape[1], count, niter=8, seed=seed, min_points_per_centroid=1)
        means.cp.max_points_per_centroid = 64
        means.train(points)
        return cls(points, np.asarray(means.centroids), means.assign(points)[1])

    def nearest(self, points: Points, count: int) -> tuple[Array, Array]:
        """(n, count) squared distances, ascending, and whose they are. The last repeats if there are few."""

        def search() -> tuple[Array, Array]:
            distances, found = self._faiss.search(points.values, count)
            last = np.minimum(np.arange(count), (found >= 0).sum(axis=1, keepdims=True) - 1).clip(0)
            return np.take_along_axis(distances, last, 1).clip(0, 1e30), np.take_along_axis(found, last, 1)

        return points.remembered(self, count, search)

    @cached_property
    def _faiss(self) -> Any:
        import faiss
        from faiss.contrib.ivf_tools import add_preassigned

        cells = faiss.IndexFlatL2(self.points.shape[1])
        cells.add(self.centres)
        index = faiss.IndexIVFFlat(cells, self.points.shape[1], len(self.centres))
        add_preassigned(index, self.points, self.cells)
        index.nprobe = _PROBED_CELLS
        return index

    def __getstate__(self) -> dict[str, Array]:
        return {"points": self.points, "centres": self.centres, "cells": self.cells}


@dataclass(eq=False)
class IndexedNeighbours:
    """`Neighbours` among the nearest points that the index finds. `labels` is sorted."""

    index: PointIndex
    labels: Array
    k: int

    def scores(self, points: Points) -> Array:
        distances, found = self.index.nearest(points, max(NEAREST, self.k))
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
        distances, found = self.index.nearest(points, NEAREST)
        labels, counts = self.labels[found], np.bincount(self.labels)
        exponents = distances * np.float32(-0.5 / self.sigma**2)
        windows = exponents - np.log(counts[labels], dtype=np.float32)
        beyond = exponents[:, -1:] * _BEYOND - np.log(counts.max(), dtype=np.float32)
        scores: Array = np.repeat(beyond, len(counts), axis=1)
        np.logaddexp.at(scores, (np.arange(len(found))[:, None], labels), windows)
        return scores
