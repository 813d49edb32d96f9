"""One pass over the partitions that collects several samples of rows, each as some fit sees them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.classifiers.predictors import squashed
from leafcore.training.jobs import Results
from leafcore.training.partitions import InMemory, Partition
from leafcore.training.study import Study


@dataclass(frozen=True)
class Wanted:
    """Some `rows`: as they are stored, or squashed as was `fitted`, or also in a `projection` from there."""

    rows: Array
    fitted: Results | None = None
    projection: str | None = None

    def seer(self) -> Callable[[Array], Array]:
        """From stored features to what is wanted of them."""
        squash = None if self.fitted is None else self.fitted["squash"]
        if self.fitted is None or self.projection is None:
            return partial(squashed, squash=squash)
        projection = self.fitted[self.projection]
        return lambda features: projection.apply(squashed(features, squash))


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


def _collect(partition: Partition, wanted: Mapping[str, Wanted]) -> dict[str, Any]:
    """Here `rows` are masks over the partition."""
    if not wanted:
        return {}
    seers = {name: sample.seer() for name, sample in wanted.items()}
    pieces: dict[str, list[tuple[Array, Array]]] = {name: [] for name in wanted}
    for positions, features in partition.read(np.any([sample.rows for sample in wanted.values()], axis=0)):
        for name, sample in wanted.items():
            if (own := sample.rows[positions]).any():
                pieces[name].append((partition.rows[positions[own]], seers[name](features[own])))
    return {name: [np.concatenate(part) for part in zip(*pieces.pop(name), strict=True)] for name in wanted}
