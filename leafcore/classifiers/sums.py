"""What discriminant analysis needs to know of labelled rows. The sums of parts add up to the whole's."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy import sparse

from leafcore.arrays import Array


def add_by_class(totals: Array, rows: Array, labels: Array) -> None:
    """Add each of the (n, d) `rows` to its label's row of `totals`.

    >>> add_by_class(totals := np.zeros((2, 1)), np.array([[1.0], [3], [8]]), np.array([0, 0, 1]))
    >>> totals.tolist()
    [[4.0], [8.0]]
    """
    present, positions = np.unique(labels, return_inverse=True)
    members = sparse.csr_array((np.ones(len(labels), rows.dtype), (positions, np.arange(len(labels)))))
    totals[present] += members @ rows


def class_means(features: Array, labels: Array) -> Array:
    """(classes, d) means of (n, d) `features`. `labels` runs from 0 with none missing."""
    counts = np.bincount(labels)
    means = np.zeros((len(counts), features.shape[1]), features.dtype)
    add_by_class(means, features, labels)
    means /= counts[:, None]
    return means


@dataclass(eq=False)
class ClassSums:
    """The `counts` and (classes, d) `totals` of each class, and the (d, d) `products` of all rows.

    Rows wait in `loose`, with their labels, until there are as many as columns. Before that they are smaller
    than their products, and quicker to decompose.
    """

    counts: Array
    totals: Array
    products: Array | None = None
    loose: list[tuple[Array, Array]] = field(default_factory=list)

    @classmethod
    def empty(cls, classes: int, width: int) -> Self:
        return cls(np.zeros(classes, np.int64), np.zeros((classes, width), np.float32))

    def add_rows(self, rows: Array, labels: Array) -> None:
        """`rows` are float32 and roughly centred, or rounding would swamp their spread."""
        self.counts += np.bincount(labels, minlength=len(self.counts))
        add_by_class(self.totals, rows, labels)
        self._take([(rows, labels)])

    def add(self, other: Self) -> None:
        self.counts += other.counts
        self.totals += other.totals
        if other.products is not None:
            self._add_products(other.products.copy())
        self._take(other.loose)

    def settle(self) -> None:
        """Leave no row loose, unless all are."""
        if self.products is not None and self.loose:
            self._multiply_loose()

    def _take(self, pieces: list[tuple[Array, Array]]) -> None:
        self.loose += pieces
        if sum(len(labels) for _, labels in self.loose) >= self.totals.shape[1]:
            self._multiply_loose()

    def _multiply_loose(self) -> None:
        rows, self.loose = np.concatenate([rows for rows, _ in self.loose]), []
        self._add_products(rows.T @ rows)

    def _add_products(self, products: Array) -> None:
        self.products = products if self.products is None else np.add(self.products, products, out=products)
