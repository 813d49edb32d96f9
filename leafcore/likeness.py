"""Which images look alike, by their features alone. It needs neither labels nor a model."""

from dataclasses import dataclass
from typing import Self

import faiss
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.classifiers.predictors import Projection, Squash
from leafcore.training.preprocessing import fit_squash

_AXES = 128
# On real sets, the nearest image is of the same species most often about midway between none and full.
_WHITENING = 0.5
_RANGE_MARGIN = 0.1


@dataclass(frozen=True)
class Likeness:
    """The main axes of a sample's features, partly whitened. Points lie on the unit sphere."""

    squash: Squash
    projection: Projection

    @classmethod
    def fit(cls, sample: Array) -> Self:
        from sklearn.utils.extmath import randomized_svd

        squash = fit_squash(sample)
        tamed = squash.apply(sample)
        mean = tamed.mean(axis=0)
        _, spreads, axes = randomized_svd(tamed - mean, min(_AXES, *tamed.shape), random_state=0)
        scales = np.maximum(spreads, 1e-3 * spreads[0] + 1e-12) ** -_WHITENING
        return cls(squash, Projection(np.arange(len(mean)), mean, (axes.T * scales).astype(np.float32)))

    def points(self, features: Array) -> Array:
        points = self.projection.apply(self.squash.apply(features))
        unit: Array = points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)
        return unit


class LikenessIndex:
    """Faiss holds a byte for each axis of each image, and compares a query with all of them.

    >>> features = np.random.default_rng(0).normal(size=(50, 8)).astype(np.float32)
    >>> features[7] = features[3] + 0.01
    >>> index = LikenessIndex(features)
    >>> index.add(features)
    >>> index.nearest(3, count=1, among=np.arange(50) != 3).tolist()
    [7]
    """

    def __init__(self, sample: Array) -> None:
        self.likeness = Likeness.fit(sample)
        points = self.likeness.points(sample)
        self._index = faiss.IndexScalarQuantizer(points.shape[1], faiss.ScalarQuantizer.QT_8bit)
        self._index.sq.rangestat_arg = _RANGE_MARGIN
        self._index.train(points)

    def add(self, features: Array) -> None:
        """They are numbered on from the last."""
        self._index.add(self.likeness.points(features))

    def nearest(self, number: int, count: int, among: Mask) -> Array:
        """The numbers of the images nearest to that one, nearest first."""
        bits = np.packbits(among, bitorder="little")
        selector, parameters = (
            faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits)),
            faiss.SearchParameters(),
        )
        parameters.sel = selector
        query = self._index.reconstruct(int(number))[None]
        [found] = self._index.search(query, count, params=parameters)[1]
        nearest: Array = found[found >= 0]
        return nearest
