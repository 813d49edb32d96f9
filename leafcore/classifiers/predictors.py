"""Fitted models as plain arrays, which is how they are stored.

They need NumPy alone, so a model answers without importing scikit-learn and outlives its releases.
The names and fields of these classes are part of the stored format.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from leafcore.arrays import Array

# The share of leaves of known species that must not come back "unknown", unless the user says otherwise.
KEEP_KNOWN = 0.95
_CHUNK_CELLS = 5_000_000
_OUTSIDE_WEIGHT = 0.03
_EXAMPLE_WEIGHT, _WHOLE_WEIGHT = 0.3, 6


@dataclass(eq=False)
class Points:
    """(n, d) float32 rows that keep their distances to the last reference, which many settings share."""

    values: Array
    _last: tuple[object, object, Any] | None = field(default=None, repr=False)

    def remembered[Result](self, reference: object, setting: object, compute: Callable[[], Result]) -> Result:
        """What `compute` gives, or gave last time for the same `reference` and an equal `setting`."""
        last = self._last
        if last is None or last[0] is not reference or last[1] != setting:
            last = self._last = reference, setting, compute()
        result: Result = last[2]
        return result

    def squared_distances(self, reference: Array) -> Array:
        """(n, len(reference)). Do not write to the result."""
        return self.remembered(reference, None, lambda: squared_distances(self.values, reference))


def _squares(rows: Array) -> Array:
    squares: Array = np.einsum("ij,ij->i", rows, rows)
    return squares


def squared_distances(rows: Array, reference: Array) -> Array:
    """(n, m) squared Euclidean distances between (n, d) `rows` and (m, d) `reference`.

    >>> squared_distances(np.array([[0.0, 0]]), np.array([[3.0, 4], [1, 0]])).tolist()
    [[25.0, 1.0]]
    """
    distances: Array = (rows * -2) @ reference.T
    distances += _squares(rows)[:, None]
    distances += _squares(reference)
    return np.maximum(distances, 0, out=distances)


def chunks(rows: int, width: int) -> list[slice]:
    """Slices of `rows` small enough for an array of `width` columns each to stay near 20 MB."""
    step = max(1, _CHUNK_CELLS // max(1, width))
    return [slice(start, start + step) for start in range(0, max(1, rows), step)]


def softmax(scores: Array) -> Array:
    """Scores to shares that sum to 1 along the last axis."""
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    shares: Array = weights / weights.sum(axis=-1, keepdims=True)
    return shares


class Predictor(Protocol):
    def scores(self, points: Points) -> Array:
        """(n, classes) finite scores, higher for likelier classes, on a scale that calibration divides."""


@dataclass(eq=False)
class Projection:
    """Keeps `columns`, subtracts `offset`, and multiplies by `weights`: a value per column, or a matrix."""

    columns: Array
    offset: Array
    weights: Array

    def apply(self, features: Array) -> Array:
        multiply = np.matmul if self.weights.ndim == 2 else np.multiply
        return np.concatenate(
            [
                multiply(features[rows].take(self.columns, axis=1) - self.offset, self.weights)
                for rows in chunks(len(features), len(self.columns))
            ],
            dtype=np.float32,
        )


@dataclass(eq=False)
class Centroids:
    """The nearest class mean."""

    means: Array

    def scores(self, points: Points) -> Array:
        # The logarithm gives heavy tails: far from every class, none is certain.
        scores: Array = points.squared_distances(self.means) / self.means.shape[1]
        scores += 1
        return np.negative(np.log(scores, out=scores), out=scores)


@dataclass(eq=False)
class Network:
    """A multi-layer perceptron."""

    weights: list[Array]
    biases: list[Array]
    activation: str

    def hidden(self, signal: Array) -> Array:
        """The last hidden layer's response to (n, d) points."""
        for weights, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            signal = signal @ weights + bias
            signal = np.maximum(signal, 0) if self.activation == "relu" else (1 + np.tanh(signal / 2)) / 2
        return signal

    def scores(self, points: Points) -> Array:
        signal: Array = self.hidden(points.values) @ self.weights[-1] + self.biases[-1]
        return signal if signal.shape[1] > 1 else np.hstack([np.zeros_like(signal), signal])


def kernel_matrix(kernel: str, gamma: float, points: Points, reference: Array) -> Array:
    """(n, m) values of the "linear", "quadratic" or "rbf" kernel between the points and `reference`."""
    if kernel == "rbf":
        similarity: Array = np.exp(points.squared_distances(reference) * np.float32(-gamma))
        return similarity
    products: Array = (points.values * np.float32(gamma)) @ reference.T
    return products if kernel == "linear" else (products + 1) ** 2


@dataclass(eq=False)
class KernelMachine:
    """One kernel expansion per class, over shared `support` points."""

    kernel: str
    gamma: float
    support: Array
    coefficients: Array
    intercepts: Array

    def scores(self, points: Points) -> Array:
        similarity = kernel_matrix(self.kernel, self.gamma, points, self.support)
        scores: Array = similarity @ self.coefficients + self.intercepts
        return scores


def log_votes(voted: Array, classes: int) -> Array:
    """(n, classes): the log of each class's share of the (n, voters) classes `voted` for, plus 0.01."""
    cells, votes = np.unique(voted + np.arange(len(voted))[:, None] * classes, return_counts=True)
    scores = np.full((len(voted), classes), np.log(0.01), np.float32)
    scores.flat[cells] = np.log(votes / voted.shape[1] + 0.01)
    return scores


@dataclass(eq=False)
class Neighbours:
    """A vote of the `k` nearest points. Classes that tie rank by their nearest point. `labels` is sorted."""

    points: Array
    labels: Array
    k: int

    def scores(self, points: Points) -> Array:
        distances = points.squared_distances(self.points)
        voters = np.argpartition(distances, self.k - 1, axis=1)[:, : self.k]
        nearest = np.minimum.reduceat(distances, np.unique(self.labels, return_index=True)[1], axis=1) + 1e-9
        closeness: Array = nearest.min(axis=1, keepdims=True) / nearest
        scores: Array = log_votes(self.labels[voters], nearest.shape[1]) + closeness * (0.5 / self.k)
        return scores


@dataclass(eq=False)
class Parzen:
    """Per class, the log of the mean of exp(−‖x − xᵢ‖² / 2σ²). `labels` is sorted."""

    points: Array
    labels: Array
    sigma: float

    def scores(self, points: Points) -> Array:
        _, starts, counts = np.unique(self.labels, return_index=True, return_counts=True)
        exponents = points.squared_distances(self.points) * (-0.5 / self.sigma**2)
        peaks = np.maximum.reduceat(exponents, starts, axis=1)
        exponents -= np.repeat(peaks, counts, axis=1)
        # The floor avoids subnormal numbers, which are slow and add nothing to a sum of at least 1.
        sums = np.add.reduceat(np.exp(np.maximum(exponents, -60, out=exponents)), starts, axis=1)
        scores: Array = peaks + np.log(sums / counts)
        return scores


@dataclass(eq=False)
class Forest:
    """A majority vote of trees, whose nodes lie end to end. A leaf is its own left and right child."""

    roots: Array
    column: Array
    threshold: Array
    children: Array
    label: Array
    classes: int

    def scores(self, points: Points) -> Array:
        nodes = np.tile(self.roots, len(points.values))
        moving = np.arange(len(nodes))
        while len(moving):
            here = nodes[moving]
            right = points.values[moving // len(self.roots), self.column[here]] > self.threshold[here]
            nodes[moving] = there = self.children[here, right.view(np.uint8)]
            moving = moving[there != here]
        voted = self.label[nodes].reshape(-1, len(self.roots))
        return log_votes(voted, self.classes)


@dataclass(eq=False)
class Novelty:
    """How unlike every known species a leaf is: far from the nearest class mean, and not much nearer to it
    than to the next.

    Distances are measured in the discriminant `projection`, plus a little of the Mahalanobis distance outside
    it. That distance's square is a `standardise`d row's, less the parts along the `usual` axes of variation.
    """

    projection: Projection
    means: Array
    standardise: Projection
    usual: Array

    def score(self, features: Array) -> Array:
        return np.concatenate([self.measures(features[rows])[0] for rows in chunks(*features.shape)])

    def measures(self, features: Array) -> tuple[Array, Array]:
        """The score, and the log of the whole squared distance from the nearest class mean."""
        points, whole = self.projection.apply(features), self.standardise.apply(features)
        outside = np.maximum(_squares(whole) - _squares(whole @ self.usual) - _squares(points), 0)
        nearest = np.partition(squared_distances(points, self.means), 1, axis=1)[:, :2]
        first, second = np.log(nearest.T + _OUTSIDE_WEIGHT * outside + 1e-6)
        return first - second / 2, np.log(nearest[:, 0] + outside + 1e-6)


@dataclass(eq=False)
class Tails:
    """Puts several measures on one scale: how far each is into its tail among known leaves."""

    start: Array
    length: Array

    def score(self, measures: Array) -> Array:
        """For each row, the most extreme."""
        scores: Array = ((measures - self.start) / self.length).max(axis=1)
        return scores


@dataclass(eq=False)
class Strangeness:
    """Two measures of novelty, of which the more extreme counts.

    A close relative of the known species stands out within the discriminant's space, and by its distance
    from the nearest of the `examples`, which are points in `projection`. A plant of another kind may fall
    anywhere in that space, which has few axes if there are few species, but it lies far outside it.
    """

    novelty: Novelty
    projection: Projection
    examples: Array
    tails: Tails

    def score(self, features: Array) -> Array:
        return self.tails.score(self.measures(features))

    def measures(self, features: Array) -> Array:
        """(n, 2): as a relative, and as a plant of another kind."""
        width = max(features.shape[1], len(self.examples), len(self.novelty.means))
        return np.concatenate([self._measures(features[rows]) for rows in chunks(len(features), width)])

    def _measures(self, features: Array) -> Array:
        within, whole = self.novelty.measures(features)
        nearest = np.log(squared_distances(self.projection.apply(features), self.examples).min(axis=1) + 1e-6)
        return np.column_stack([within + _EXAMPLE_WEIGHT * nearest, within + _WHOLE_WEIGHT * whole])


@dataclass(eq=False)
class Squash:
    """Tames each column's outliers: arsinh((x − `centre`) × `scale`)."""

    centre: Array
    scale: Array

    def apply(self, features: Array) -> Array:
        scaled: Array = features - self.centre
        scaled *= self.scale
        # Several times quicker than np.arcsinh, which has vector code for few processors.
        sizes = np.abs(scaled).clip(max=1e18)
        roots = np.square(sizes)
        roots += 1
        sizes += np.sqrt(roots, out=roots)
        return np.copysign(np.log(sizes, out=sizes), scaled, out=scaled)


def squashed(features: Array, squash: Squash | None) -> Array:
    """What every projection takes. The published methods have no `squash`."""
    return squash.apply(features) if squash else features


@dataclass(eq=False)
class Pipeline:
    """Features to calibrated probabilities. A model's other parts, too, see the features as `squashed`."""

    squash: Squash | None
    projection: Projection
    predictor: Predictor
    temperature: float

    def probabilities(self, features: Array) -> Array:
        """(n, classes) from (n, d) features as they are stored."""
        return self.probabilities_of_squashed(squashed(features, self.squash))

    def probabilities_of_squashed(self, features: Array) -> Array:
        projected = self.projection.apply(features)
        scores = [self.predictor.scores(Points(projected[rows])) for rows in chunks(len(features), 20_000)]
        return softmax(np.concatenate(scores, dtype=np.float64) / self.temperature)


@dataclass(eq=False)
class Gallery:
    """Training images as points, for finding the most similar ones. `sources` is UTF-8, split at NUL."""

    projection: Projection
    points: Array
    labels: Array
    sources: Array


@dataclass(eq=False)
class Weights:
    """All that training learnt. `novelty_levels` are evenly spaced quantiles of out-of-fold novelty.

    Before format 3, `novelty` was a plain Novelty.
    """

    pipeline: Pipeline
    novelty: Strangeness | Novelty
    novelty_levels: Array
    gallery: Gallery
