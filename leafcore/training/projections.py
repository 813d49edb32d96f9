"""Fits what stands in front of the classifiers, for every split at once, from sums over the partitions.

Splits that share their scaling also share their sums. Rows that train the same of those splits form a cell,
which is usually a fold, and the sums of a split are those of its cells.
"""

from collections.abc import Sequence
from functools import partial
from itertools import batched
from typing import Any

import numpy as np

from leafcore.arrays import Array
from leafcore.classifiers.discriminant import Discriminant
from leafcore.classifiers.sums import ClassSums
from leafcore.progress import tracked
from leafcore.recipes.candidates import Candidate
from leafcore.recipes.schema import Training
from leafcore.training.gathering import Gathered, Wanted, gather
from leafcore.training.jobs import Results
from leafcore.training.partitions import Partition, lanes
from leafcore.training.preprocessing import Preprocessing, View, fit_preprocessing, view_of
from leafcore.training.splits import Split, scaling_samples
from leafcore.training.strangers import EXAMPLE_VIEW, SHRINKAGE
from leafcore.training.study import Prepared, Study

# The sums that one job may hold. Beyond that, several jobs read the same partitions.
_SUMS_BYTES = 600_000_000
_LIKENESS_AXES = 16

type _Cell = tuple[Results, str]


def prepare(
    study: Study, splits: Sequence[Split], candidates: Sequence[Candidate], novel: bool
) -> list[Prepared]:
    """With `novel` come the parts of a model that tell strangers and similar specimens."""
    rows, run = study.rows, study.executor.run
    samples, sample_of = scaling_samples(rows, splits)
    sampled = gather(study, "Sampling", {0: Wanted(np.unique(np.concatenate(samples)))})[0]
    jobs = [partial(_scale, sampled, own, rows.labels[own], study.training, rows.seed) for own in samples]
    scaled = run("Scaling", jobs)

    views = (view_of(candidate.classifier, study.training) for candidate in candidates)
    projected = sorted({view for view in views if view} | ({EXAMPLE_VIEW} if novel else set()))
    cells = _sum_cells(study, splits, scaled, sample_of, sampled) if projected else [[] for _ in splits]
    classes = (np.unique(rows.labels[split.train]) for split in splits)
    jobs = [
        partial(_fit_views, scaled[sample], own_cells, own_classes, projected, novel)
        for sample, own_cells, own_classes in zip(sample_of, cells, classes, strict=True)
    ]
    fitted = run("Fitting projections", jobs)
    return [Prepared(*pair) for pair in zip(splits, fitted, strict=True)]


def _scale(sampled: Gathered, rows: Array, labels: Array, training: Training, seed: int) -> dict[str, Any]:
    features = sampled.load()[sampled.rows.searchsorted(rows)]
    return {"preprocessing": fit_preprocessing(features, labels, training, seed)}


def _sum_cells(
    study: Study, splits: Sequence[Split], scaled: list[Results], sample_of: list[int], sampled: Gathered
) -> list[list[_Cell]]:
    """For each split, where the sums of its training rows are."""
    labels, classes = study.rows.labels, study.rows.classes
    # A small collection has been read whole already.
    partitions = [sampled] if len(sampled.rows) == len(labels) else study.partitions
    width = len(scaled[0]["preprocessing"].centre)
    at_once = max(1, _SUMS_BYTES // (4 * width * (classes + 2 * width)))
    jobs, patterns_summed = [], []
    for sample, scaling in enumerate(scaled):
        # A row's pattern has a bit for each split that it trains.
        patterns = np.zeros(len(labels), np.int64)
        for number in np.flatnonzero(np.equal(sample_of, sample)).tolist():
            patterns[splits[number].train] |= 1 << number
        for lane in lanes(partitions, classes):
            parts = [(partition, labels[partition.rows], patterns[partition.rows]) for partition in lane]
            occurring = np.unique(np.concatenate([own for *_, own in parts]))
            for some in batched(occurring[occurring > 0].tolist(), at_once, strict=False):
                jobs.append(partial(_sum_lane, scaling, parts, some, classes))
                patterns_summed.append(some)
    summed = list(zip(study.executor.run("Summing", jobs), patterns_summed, strict=True))
    return [
        [(results, str(pattern)) for results, some in summed for pattern in some if pattern >> number & 1]
        for number in range(len(splits))
    ]


def _sum_lane(
    scaled: Results, parts: Sequence[tuple[Partition, Array, Array]], cells: Sequence[int], classes: int
) -> dict[str, Any]:
    preprocessing: Preprocessing = scaled["preprocessing"]
    sums = {cell: ClassSums.empty(classes, len(preprocessing.centre)) for cell in cells}
    for partition, labels, patterns in tracked(parts):
        for positions, features in partition.read(np.isin(patterns, cells)):
            for cell in np.unique(patterns[positions]).tolist():
                own = patterns[positions] == cell
                sums[cell].add_rows(preprocessing.centred(features[own]), labels[positions[own]])
    for summed in sums.values():
        summed.settle()
    return {str(cell): summed for cell, summed in sums.items()}


def _fit_views(
    scaled: Results, cells: Sequence[_Cell], classes: Array, views: Sequence[View], novel: bool
) -> dict[str, Any]:
    preprocessing: Preprocessing = scaled["preprocessing"]
    fitted: dict[str, Any] = {"squash": preprocessing.squash, "classes": classes}
    fitted[str(None)] = preprocessing.scaling
    if not views:
        return fitted
    discriminant = Discriminant(_total(cells), preprocessing.scaling.columns, preprocessing.centre)
    for view in tracked(views):
        fitted[str(view)] = projection = discriminant.projection(*view)
        fitted[f"means in {view}"] = discriminant.means_in(projection)
    if novel:
        fitted["novelty"] = discriminant.novelty(SHRINKAGE)
        fitted["likeness"] = discriminant.projection(SHRINKAGE, _LIKENESS_AXES)
    return fitted


def _total(cells: Sequence[_Cell]) -> ClassSums:
    total = None
    for results, name in cells:
        sums: ClassSums = results[name]
        total = total or ClassSums.empty(*sums.totals.shape)
        total.add(sums)
    assert total
    return total
