"""Approximate nearest neighbours, by Faiss. The index is plain arrays, and is put together on first use."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from leafcore.arrays import Array


@dataclass(eq=False)
class PointIndex:
    """An inverted file: each of the float32 `points` is in the cell of the nearest of the `centres`."""

    points: Array
    centres: Array
    cells: Array

    @classmethod
    def of(cls, points: Array, seed: int = 0) -> Self:
        import faiss

        count = max(1, min(len(points), int(2 * np.sqrt(len(points)))))
        means = faiss.Kmeans(points.shape[1], count, niter=8, seed=seed, min_points_per_centroid=1)
        means.cp.max_points_per_centroid = 64
        means.train(points)
        return cls(points, np.asarray(means.centroids), means.assign(points)[1])

    def search(self, queries: Array, count: int, cells: int) -> tuple[Array, Array]:
        """(n, count) ascending squared distances and whose they are, from so many of the nearest `cells`.

        Where those have too few points, the rest are -1.

        >>> index = PointIndex.of(np.arange(20, dtype=np.float32)[:, None])
        >>> index.search(np.array([[7.25]], np.float32), count=2, cells=8)[1].tolist()
        [[7, 8]]
        """
        self._faiss.nprobe = cells
        distances, found = self._faiss.search(queries, count)
        return distances, found

    @cached_property
    def _faiss(self) -> Any:
        import faiss
        from faiss.contrib.ivf_tools import add_preassigned

        cells = faiss.IndexFlatL2(self.points.shape[1])
        cells.add(self.centres)
        index = faiss.IndexIVFFlat(cells, self.points.shape[1], len(self.centres))
        add_preassigned(index, self.points, self.cells)
        return index

    def __getstate__(self) -> dict[str, Array]:
        return {"points": self.points, "centres": self.centres, "cells": self.cells}
