"""The feature matrix as partitions of rows, each of which one job reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.classifiers.predictors import chunks

_FEWEST_ROWS, _MOST_ROWS = 2_500, 25_000
_PARTITIONS = 16
# Sums by class are worth passing on only if they are much smaller than their rows.
_ROWS_SUMMED_PER_CLASS = 32


class Partition(Protocol):
    @property
    def rows(self) -> Array:
        """The numbers of its rows in the whole matrix."""

    def read(self, wanted: Mask) -> Iterator[tuple[Array, Array]]:
        """The `wanted` ones of its rows, piece by piece: their positions in `rows`, and float32 features."""


@dataclass(frozen=True)
class InMemory:
    rows: Array
    features: Array

    def read(self, wanted: Mask) -> Iterator[tuple[Array, Array]]:
        positions = np.flatnonzero(wanted)
        for part in chunks(len(positions), self.features.shape[1]) if len(positions) else ():
            yield positions[part], self.features[positions[part]]


def partition_size(rows: int) -> int:
    """It does not depend on the cluster, so neither does the model."""
    return min(max(rows // _PARTITIONS, _FEWEST_ROWS), _MOST_ROWS)


def partitioned(features: Array | Sequence[Partition]) -> Sequence[Partition]:
    if not isinstance(features, np.ndarray):
        return features
    rows, size = np.arange(len(features)), partition_size(len(features))
    return [InMemory(rows[at : at + size], features[at : at + size]) for at in range(0, len(rows), size)]


def lanes(partitions: Sequence[Partition], classes: int) -> list[Sequence[Partition]]:
    """Runs of partitions, each for one job that returns sums by class."""
    rows = sum(len(partition.rows) for partition in partitions)
    count = min(len(partitions), max(1, round(rows / max(_MOST_ROWS, _ROWS_SUMMED_PER_CLASS * classes))))
    return [partitions[lane::count] for lane in range(count)]
