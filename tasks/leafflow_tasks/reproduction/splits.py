"""Random divisions of a collection into training, validation and test images, species by species."""

from dataclasses import dataclass

import numpy as np

from leafcore.arrays import Array


@dataclass(frozen=True)
class Division:
    """Row numbers. The rows of one species and specimen are all in the same part."""

    train: Array
    validation: Array
    test: Array


@dataclass(frozen=True)
class Protocol:
    """`test` is a share of each species or, from 1 up, a number of its images, though never over half."""

    test: float
    validation: float = 0
    most_training: int | None = None

    def divide(self, labels: Array, groups: Array, seed: int, per_species: int | None = None) -> Division:
        """Every species needs two groups. With `per_species`, only so many of its images take part."""
        order = np.random.default_rng(seed).permutation(groups.max() + 1)[groups]
        rows = np.lexsort((order, labels))
        parts = []
        for members in np.split(rows, np.flatnonzero(np.diff(labels[rows])) + 1):
            ends = np.flatnonzero(np.diff(order[members])) + 1
            members = members[: max(per_species or len(members), ends[0] + 1)]
            parts.append(self._cut(members, ends[ends < len(members)]))
        return Division(*(np.sort(np.concatenate(part)) for part in zip(*parts, strict=True)))

    def _cut(self, rows: Array, ends: Array) -> tuple[Array, Array, Array]:
        """Cut one species' rows at the `ends` of groups that come nearest to the sizes wanted."""
        tested = self.test * len(rows) if self.test < 1 else min(self.test, len(rows) // 2)
        first = second = ends[np.abs(ends - tested).argmin()]
        if self.validation and len(later := ends[ends > first]):
            second = later[np.abs(later - first - self.validation * len(rows)).argmin()]
        return rows[second:][: self.most_training], rows[first:second], rows[:first]
