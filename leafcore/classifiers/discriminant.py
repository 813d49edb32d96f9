"""Shrinkage discriminant analysis. One eigendecomposition serves every amount of shrinkage."""

from dataclasses import replace
from typing import Self

import numpy as np
from scipy import linalg

from leafcore.arrays import Array
from leafcore.classifiers.predictors import Novelty, Projection, chunks
from leafcore.classifiers.sums import ClassSums

_MAX_AXES = 256


def reciprocal(spread: Array, size: Array) -> Array:
    """1 / `spread`, but 0 for a column whose spread is only the rounding of values of that `size`."""
    varies = spread > 1e-5 * np.abs(size) + 1e-30
    scale: Array = np.divide(1, spread, out=np.zeros(len(spread)), where=varies).astype(np.float32)
    return scale


def _at_most_square(rows: Array) -> Array:
    """Rows with the same products, and no more of them than columns."""
    if len(rows) <= rows.shape[1]:
        return rows
    products = (rows.T @ rows).astype(float)
    products.flat[:: len(products) + 1] += 1e-6 * products.trace() + 1e-30
    factor: Array = linalg.cholesky(products, overwrite_a=True).astype(np.float32)
    return factor


class Discriminant:
    """The spread within classes and the class means, from the `sums` of some `columns` less their `centre`.

    Each column is scaled so that its variance within classes goes with the share of its variance that lies
    between them, and is 1 on average. With shrinkage α, their covariance C is taken to be (1 − α) C + α I,
    which distrusts the columns, and so the descriptors, that tell these classes apart least.
    Classes with no row are left out.
    """

    def __init__(self, sums: ClassSums, columns: Array, centre: Array) -> None:
        sums.settle()
        present = np.flatnonzero(sums.counts)
        counts, means = sums.counts[present], sums.totals[present]
        means /= counts[:, None]
        rows, parts = int(counts.sum()), chunks(*means.shape)
        if sums.products is None:
            residuals = np.concatenate([own - means[present.searchsorted(of)] for own, of in sums.loose])
            within = np.square(residuals).sum(axis=0, dtype=float) / rows
        else:
            weighted = (means[part] * np.sqrt(counts[part, None], dtype=np.float32) for part in parts)
            covariance = (sums.products - sum(piece.T @ piece for piece in weighted)) / rows
            within = covariance.diagonal().clip(0).astype(float)

        size, middle = np.abs(means + centre).max(axis=0), means.mean(axis=0)
        means -= middle
        between = sum(np.square(means[part]).sum(axis=0, dtype=float) for part in parts) / len(means)
        total = within + between
        # A column that happens to be constant within each class must not get unbounded weight.
        scale = reciprocal(np.sqrt(within + 0.01 * total), size)
        merit = between / (total + 1e-30) + 0.02
        scale *= np.sqrt(merit / np.average(merit, weights=(scale > 0) + 1e-9))
        self._standardise, self._means = Projection(columns, centre + middle, scale), means
        self._projections: dict[tuple[float, int], Projection] = {}

        if sums.products is None:
            residuals *= scale
            values, vectors = linalg.eigh(residuals @ residuals.T / rows, driver="evd")
        else:
            values, vectors = linalg.eigh(covariance * scale * scale[:, None], driver="evd")
        kept = np.flatnonzero(values > max(values[-1] * 1e-6, 1e-9))[::-1]
        self._variances: Array = values[kept]
        self._axes: Array = np.ascontiguousarray(vectors[:, kept])
        if sums.products is None:
            self._axes = residuals.T @ (self._axes / np.sqrt(self._variances * rows))
        self._between = _at_most_square(means * scale)
        self._between_on_axes = self._between @ self._axes

    @classmethod
    def of(cls, features: Array, labels: Array, columns: Array) -> Self:
        """Of some `columns` of (n, d) float32 `features` that are all at hand."""
        sums, centre = ClassSums.empty(int(labels.max()) + 1, len(columns)), features.mean(axis=0)[columns]
        for part in chunks(*features.shape):
            sums.add_rows(features[part].take(columns, axis=1) - centre, labels[part])
        return cls(sums, columns, centre)

    def projection(self, shrinkage: float, spread_axes: int = 0) -> Projection:
        """Onto the directions that separate the class means, in units of the spread within classes.

        `spread_axes` adds that many of the directions in which leaves of one class differ most.
        """
        if (shrinkage, spread_axes) not in self._projections:
            self._projections[shrinkage, spread_axes] = self._project(shrinkage, spread_axes)
        return self._projections[shrinkage, spread_axes]

    def means_in(self, projection: Projection) -> Array:
        """The class means as one of its projections sees them."""
        means: Array = self._means @ projection.weights
        return means

    def _project(self, shrinkage: float, spread_axes: int) -> Projection:
        between = self._whiten(self._between, self._between_on_axes, shrinkage)
        count = min(len(self._means) - 1, _MAX_AXES)
        mixtures = linalg.eigh(between @ between.T, driver="evd")[1][:, ::-1][:, :count]
        spanning = np.hstack([between.T @ mixtures, self._axes[:, :spread_axes]])
        directions = linalg.qr(spanning, mode="economic")[0].T
        weights = (self._whiten(directions, directions @ self._axes, shrinkage) * self._standardise.weights).T
        return Projection(self._standardise.columns, self._standardise.offset, np.ascontiguousarray(weights))

    def novelty(self, shrinkage: float) -> Novelty:
        projection = self.projection(shrinkage)
        usual = self._axes * np.sqrt(np.maximum(1 - shrinkage / self._shrunk(shrinkage), 0))
        standardise = replace(self._standardise, weights=self._standardise.weights / shrinkage**0.5)
        return Novelty(projection, self.means_in(projection), standardise, usual)

    def _shrunk(self, shrinkage: float) -> Array:
        return (1 - shrinkage) * self._variances + shrinkage

    def _whiten(self, rows: Array, on_axes: Array, shrinkage: float) -> Array:
        """Multiply by the inverse square root of the shrunk covariance."""
        damping = 1 - np.sqrt(shrinkage / self._shrunk(shrinkage))
        whitened: Array = (rows - (on_axes * damping) @ self._axes.T) / shrinkage**0.5
        return whitened
