"""Multi-class ReliefF (Kononenko 1994)."""

from numbers import Integral

import numpy as np
from sklearn.utils.validation import check_scalar

from leafcore.arrays import Array, compiled
from leafcore.selection.ranked import RankedSelector


class ReliefFSelector(RankedSelector):
    """Favours columns on which a row is close to its `neighbours` nearest rows of the same class, and far
    from the `neighbours` nearest of every other class. Each other class counts by its share of the rows.
    """

    def __init__(self, keep: int = 1000, neighbours: int = 10) -> None:
        self.keep = keep
        self.neighbours = neighbours

    def _score(self, features: Array, codes: Array) -> Array:
        check_scalar(self.neighbours, "neighbours", Integral, min_val=1)
        distances = _manhattan(np.ascontiguousarray(features.T))
        np.fill_diagonal(distances, np.inf)
        sizes = np.bincount(codes)
        scores = np.zeros(features.shape[1])
        for code, size in enumerate(sizes.tolist()):
            own = codes == code
            members = np.flatnonzero(own)
            nearest = members[np.argsort(distances[:, members], axis=1, kind="stable")]
            hits, misses = min(self.neighbours, size - 1), min(self.neighbours, size)
            weights = size / np.maximum(len(codes) - sizes[codes], 1) / misses
            weights[own] = -1 / max(hits, 1)
            # In a class too small to fill the list, a row is its own last neighbour, and adds no difference.
            scores += _weighted_differences(features, np.ascontiguousarray(nearest[:, :misses]), weights)
        return scores / len(codes)


@compiled
def _manhattan(columns: Array) -> Array:
    """(rows, rows) distances from (columns, rows) values, laid out so that the inner loop vectorises."""
    count = columns.shape[1]
    distances = np.zeros((count, count), np.float32)
    for first in range(0, count, 16):  # A block of rows stays in the cache while the columns stream past.
        for column in columns:
            for row in range(first, min(first + 16, count)):
                value, sums = column[row], distances[row]
                for other in range(row):
                    sums[other] += abs(value - column[other])
    return distances + distances.T


@compiled
def _weighted_differences(features: Array, nearest: Array, weights: Array) -> Array:
    """Per column, the weighted sum over the rows of their differences from their (rows, k) `nearest`."""
    total = np.zeros(features.shape[1])
    for row in range(len(features)):
        here, differences = features[row], np.zeros(features.shape[1], np.float32)
        for other in nearest[row]:
            there = features[other]
            for column in range(len(here)):
                differences[column] += abs(here[column] - there[column])
        total += weights[row] * differences
    return total
