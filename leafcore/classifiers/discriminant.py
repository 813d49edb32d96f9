"""Shrinkage discriminant analysis. One eigendecomposition serves every amount of shrinkage."""

from dataclasses import replace

import numpy as np
from scipy import linalg, sparse

from leafcore.arrays import Array
from leafcore.classifiers.predictors import Novelty, Projection, chunks

_MAX_AXES = 256


def class_means(features: Array, labels: Array) -> Array:
    """(classes, d) means of (n, d) `features`. `labels` runs from 0 with none missing.

    >>> class_means(np.array([[1.0], [3], [8]]), np.array([0, 0, 1])).tolist()
    [[2.0], [8.0]]
    """
    counts = np.bincount(labels)
    shares = (1 / counts[labels]).astype(features.dtype)
    means: Array = sparse.csr_array((shares, (labels, np.arange(len(labels))))) @ features
    return means


def reciprocal(spread: Array, size: Array) -> Array:
    """1 / `spread`, but 0 for a column whose spread is only the rounding of values of that `size`."""
    varies = spread > 1e-5 * np.abs(size) + 1e-30
    scale: Array = np.divide(1, spread, out=np.zeros(len(spread)), where=varies).astype(np.float32)
    return scale


class Discriminant:
    """The spread within classes, of `columns` of (n, d) float32 `features`, and the class means.

    Each column is scaled so that its variance within classes goes with the share of its variance that lies
    between them, and is 1 on average. With shrinkage α, their covariance C is taken to be (1 − α) C + α I,
    which distrusts the columns, and so the descriptors, that tell these classes apart least.
    """

    def __init__(self, features: Array, labels: Array, columns: Array) -> None:
        means = class_means(features, labels)[:, columns]
        rows, width = len(features), len(columns)

        def residuals(part: slice) -> Array:
            deviations: Array = features[part].take(columns, axis=1) - means[labels[part]]
            return deviations

        squares = sum(np.square(residuals(part)).sum(axis=0, dtype=float) for part in chunks(rows, width))
        between = means.var(axis=0, dtype=float)
        total = squares / rows + between
        # A column that happens to be constant within each class must not get unbounded weight.
        scale = reciprocal(np.sqrt(squares / rows + 0.01 * total), np.abs(means).max(axis=0))
        merit = between / (total + 1e-30) + 0.02
        scale *= np.sqrt(merit / np.average(merit, weights=(scale > 0) + 1e-9))
        self._standardise = Projection(columns, means.mean(axis=0), scale)
        self._means = means - self._standardise.offset
        self._projections: dict[tuple[float, int], Projection] = {}

        if rows < width:
            scaled = residuals(slice(None)) * scale
            values, vectors = linalg.eigh(scaled @ scaled.T / rows, driver="evd")
        else:
            pieces = (residuals(part) * scale for part in chunks(rows, width))
            values, vectors = linalg.eigh(sum(piece.T @ piece for piece in pieces) / rows, driver="evd")
        kept = np.flatnonzero(values > max(values[-1] * 1e-6, 1e-9))[::-1]
        self._variances: Array = values[kept]
        self._axes: Array = np.ascontiguousarray(vectors[:, kept])
        if rows < width:
            self._axes = scaled.T @ (self._axes / np.sqrt(self._variances * rows))

    def projection(self, shrinkage: float, spread_axes: int = 0) -> Projection:
        """Onto the directions that separate the class means, in units of the spread within classes.

        `spread_axes` adds that many of the directions in which leaves of one class differ most.
        """
        if (shrinkage, spread_axes) not in self._projections:
            self._projections[shrinkage, spread_axes] = self._project(shrinkage, spread_axes)
        return self._projections[shrinkage, spread_axes]

    def _project(self, shrinkage: float, spread_axes: int) -> Projection:
        means = self._whiten(self._means * self._standardise.weights, shrinkage)
        mixtures = linalg.eigh(means @ means.T, driver="evd")[1][:, ::-1][:, : min(len(means) - 1, _MAX_AXES)]
        spanning = np.hstack([means.T @ mixtures, self._axes[:, :spread_axes]])
        directions = linalg.qr(spanning, mode="economic")[0].T
        weights = (self._whiten(directions, shrinkage) * self._standardise.weights).T
        return Projection(self._standardise.columns, self._standardise.offset, np.ascontiguousarray(weights))

    def novelty(self, shrinkage: float) -> Novelty:
        projection = self.projection(shrinkage)
        usual = self._axes * np.sqrt(np.maximum(1 - shrinkage / self._shrunk(shrinkage), 0))
        standardise = replace(self._standardise, weights=self._standardise.weights / shrinkage**0.5)
        return Novelty(projection, self._means @ projection.weights, standardise, usual)

    def _shrunk(self, shrinkage: float) -> Array:
        return (1 - shrinkage) * self._variances + shrinkage

    def _whiten(self, rows: Array, shrinkage: float) -> Array:
        """Multiply by the inverse square root of the shrunk covariance."""
        damping = 1 - np.sqrt(shrinkage / self._shrunk(shrinkage))
        whitened: Array = (rows - ((rows @ self._axes) * damping) @ self._axes.T) / shrinkage**0.5
        return whitened
