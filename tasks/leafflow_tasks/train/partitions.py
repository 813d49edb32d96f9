"""The feature store as the partitions that training reads."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.errors import InputError
from leafcore.training.partitions import partition_size
from leafflow_tasks.store.features import FeatureStore


@dataclass(frozen=True)
class StoredPartition:
    """`files` has the name of each file and how many of the `rows`, in turn, are in it under these `keys`."""

    store: FeatureStore
    files: list[tuple[str, int]]
    rows: Array
    keys: Array

    def read(self, wanted: Mask) -> Iterator[tuple[Array, Array]]:
        start = 0
        for name, count in self.files:
            if len(positions := start + np.flatnonzero(wanted[start : start + count])):
                for found, features, _ in self.store.read_file(name, self.keys[positions]):
                    yield positions[found], features
            start += count


def stored_partitions(store: FeatureStore, keys: Array) -> list[StoredPartition]:
    """A row for each of the distinct `keys`. A file is divided only if it is larger than a partition."""
    size, files = partition_size(len(keys)), store.files_holding(keys)
    if lacking := len(keys) - sum(map(len, files.values())):
        raise InputError(f"{store.table.location} lacks {lacking:,} images; ingest them again")
    bundles: list[list[tuple[str, Array]]] = []
    filled = size
    for name, rows in sorted(files.items()):
        for part in np.array_split(rows, -(-len(rows) // size)):
            if filled + len(part) > size:
                bundles.append([])
                filled = 0
            bundles[-1].append((name, part))
            filled += len(part)
    partitions = []
    for bundle in bundles:
        rows = np.concatenate([part for _, part in bundle])
        partitions.append(StoredPartition(store, [(name, len(it)) for name, it in bundle], rows, keys[rows]))
    return partitions
