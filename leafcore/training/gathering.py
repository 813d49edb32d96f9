"""One pass over the partitions that collects several samples of rows, each as some fit sees them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.classifiers.predictors import squashed
from leafcore.progress import tracked
from leafcore.training.jobs import Results
from leafcore.training.partitions import InMemory, Partition
from leafcore.training.study import Study


@dataclass(frozen=True)
class Wanted:
    """Some `rows`: as they are stored, or squashed as was `fitted`, or also in a `projection` from there."""

    rows: Array
    fitted: Results | None = None
    projection: str | None = None


def projector(fitted: Results | None, projection: str | None) -> Callable[[Array], Array]:
    """From stored features to those squashed as was `fitted`, and then put in its `projection`."""
    squash = None if fitted is None else fitted["squash"]
    if fitted is None or projection is None:
        return partial(squashed, squash=squash)
    chosen = fitted[projection]
    return lambda features: chosen.apply(squashed(features, squash))


@dataclass(frozen=True)
class Gathered:
    """The wanted `rows`, ascending, which lie under `name` in the results of several jobs. A partition."""

    rows: Array
    name: str
    results: Sequence[Results]

    def load(self) -> Array:
        whole = None
        for rows, values in (results[self.name] for results in self.results):
            whole = np.empty((len(self.rows), values.shape[1]), np.float32) if whole is None else whole
            whole[self.rows.searchsorted(rows)] = values
        return np.empty((0, 0), np.float32) if whole is None else whole

    def read(self, wanted: Mask) -> Iterator[tuple[Array, Array]]:
        return InMemory(self.rows, self.load()).read(wanted)


def gather[Key](study: Study, stage: str, wanted: Mapping[Key, Wanted]) -> dict[Key, Gathered]:
    """Each of `wanted` has ascending rows."""
    shares: list[dict[str, Wanted]] = [{} for _ in study.partitions]
    for number, sample in enumerate(wanted.values()):
        chosen = np.zeros(len(study.rows.labels), bool)
        chosen[sample.rows] = True
        for share, partition in zip(shares, study.partitions, strict=True):
            if (own := chosen[partition.rows]).any():
                share[str(number)] = replace(sample, rows=own)
    jobs = [partial(_collect, *pair) for pair in zip(study.partitions, shares, strict=True)]
    found = list(zip(shares, study.executor.run(stage, jobs), strict=True))
    return {
        key: Gathered(sample.rows, str(number), [results for share, results in found if str(number) in share])
        for number, (key, sample) in enumerate(wanted.items())
    }


def read_wanted[Key](
    partition: Partition, wanted: Mapping[Key, Wanted]
) -> Iterator[tuple[Key, Array, Array]]:
    """In one pass: each sample's positions in the partition, and its values. Here `rows` are masks."""
    if not wanted:
        return
    projectors = {key: projector(sample.fitted, sample.projection) for key, sample in wanted.items()}
    pieces: dict[Key, list[tuple[Array, Array]]] = {key: [] for key in wanted}
    for positions, features in partition.read(np.any([sample.rows for sample in wanted.values()], axis=0)):
        for key, sample in wanted.items():
            if (own := sample.rows[positions]).any():
                pieces[key].append((positions[own], projectors[key](features[own])))
    for key in tracked(list(wanted)):
        positions, values = map(np.concatenate, zip(*pieces.pop(key), strict=True))
        yield key, positions, values


def _collect(partition: Partition, wanted: Mapping[str, Wanted]) -> dict[str, Any]:
    return {name: [partition.rows[at], values] for name, at, values in read_wanted(partition, wanted)}
