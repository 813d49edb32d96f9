"""Shrinkage discriminant analysis. One eigendecomposition serves every amount of shrinkage."""

import numpy as np
from scipy import linalg, sparse

from leafcore.arrays import Array
from leafcore.predictors import Novelty, Projection, chunks

MAX_AXES = 256


def class_means(features: Array, labels: Array) -> Array:
    """(classes, d) means. `labels` runs from 0 with none missing."""
    counts = np.bincount(labels)
    shares = (1 / counts[labels]).astype(features.dtype)
    means: Array = sparse.csr_array((shares, (labels, np.arange(len(labels))))) @ features
    return means


class Discriminant:
    """The spread within classes, of `columns` of (n, d) float32 `features`, and the class means.

    Columns are scaled to unit variance within classes. With shrinkage α, their covariance C is then taken to
    be (1 − α) C + α I.
    """

    def __init__(self, features: Array, labels: Array, columns: Array) -> None:
        means = class_means(features, labels)[:, columns]
        rows, width = len(features), len(columns)

        def residuals(part: slice) -> Array:
            deviations: Array = features[part].take(columns, axis=1) - means[labels[part]]
            return deviations

        within = (
            sum(np.square(residuals(part)).sum(axis=0, dtype=float) for part in chunks(rows, width)) / rows
        )
        total = within + means.var(axis=0, dtype=float)
        # A column that happens to be constant within each class must not get unbounded weight.
        spread = np.sqrt(within + 0.01 * total)
        varies = spread > 1e-5 * np.abs(means).max(axis=0) + 1e-30
        scale = np.divide(1, spread, out=np.zeros(width), where=varies).astype(np.float32)
        self.standardise = Projection(columns, means.mean(axis=0), scale)
        self.means = (means - self.standardise.offset) * scale

        if rows < width:
            scaled = residuals(slice(None)) * scale
            values, vectors = linalg.eigh(scaled @ scaled.T / rows, driver="evd")
        else:
            pieces = (residuals(part) * scale for part in chunks(rows, width))
            values, vectors = linalg.eigh(sum(piece.T @ piece for piece in pieces) / rows, driver="evd")
        kept = np.flatnonzero(values > max(values[-1] * 1e-6, 1e-9))[::-1]
        self.variances: Array = values[kept]
        self.axes: Array = np.ascontiguousarray(vectors[:, kept])
        if rows < width:
            self.axes = scaled.T @ (self.axes / np.sqrt(self.variances * rows))

    def novelty(self, shrinkage: float) -> Novelty:
        """The whitening that makes the shrunk covariance α I."""
        damping = 1 - np.sqrt(shrinkage / ((1 - shrinkage) * self.variances + shrinkage))
        novelty = Novelty(self.standardise, self.axes, damping, self.means)
        novelty.means = novelty.whiten(self.means)
        return novelty

    def projection(self, shrinkage: float, spread_axes: int = 0) -> Projection:
        """Onto the directions that separate the class means, in units of the spread within classes.

        `spread_axes` adds that many of the directions in which leaves of one class differ most.
        """
        whitening = self.novelty(shrinkage)
        _, _, directions = linalg.svd(whitening.means, full_matrices=False)
        directions = np.vstack([directions[: min(len(self.means) - 1, MAX_AXES)], self.axes.T[:spread_axes]])
        weights = (whitening.whiten(directions) * self.standardise.weights).T / shrinkage**0.5
        return Projection(self.standardise.columns, self.standardise.offset, np.ascontiguousarray(weights))
