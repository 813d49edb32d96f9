"""The outer and inner splits of nested cross-validation.

A model fitted without folds i and j is scored on j to choose for i, and on i to choose for j. Five folds
thus need ten inner fits where the textbook needs twenty.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from leafcore.arrays import Array
from leafcore.recipes.schema import Training
from leafcore.sampling import assign_folds, stratified_sample

_MAX_EXHAUSTIVE_ROWS = 10_000
_MAX_EXHAUSTIVE_CELLS = 1_000_000
_SCALING_ROWS = 5_000
# The most rows of a sample, and how many it may have for each class if that is more.
_TUNED_ROWS = 12_000, 6
_LEARNT_ROWS, _LEARNT_UNPROJECTED_ROWS = (100_000, 10), (25_000, 4)
SCORED_ROWS = 8_000


def is_large(rows: Rows) -> bool:
    """Whether trying every candidate on every fold would take too long."""
    count = len(rows.labels)
    return bool(count > _MAX_EXHAUSTIVE_ROWS or count * rows.classes > _MAX_EXHAUSTIVE_CELLS)


def _split(rows: Rows, available: Array, scored: Array, informs: Array) -> Split:
    # Folds made from a user's column can cut through a group, so its other rows are not fitted on.
    train = available & ~np.isin(rows.groups, rows.groups[scored])
    return Split(np.flatnonzero(train), np.flatnonzero(scored), informs[scored])


def can_fit(split: Split, rows: Rows) -> bool:
    """Whether it has two classes to learn and a row to score."""
    return len(np.unique(rows.labels[split.train])) > 1 and len(split.test) > 0


def outer_splits(rows: Rows) -> list[Split]:
    """One for each fold, which it scores."""
    folds = rows.folds
    return [_split(rows, folds != fold, folds == fold, folds) for fold in range(folds.max() + 1)]


def inner_splits(rows: Rows) -> list[Split]:
    """The splits that choose a candidate for each outer fold without seeing that fold's rows."""
    folds, count = rows.folds, int(rows.folds.max()) + 1
    pairs = list(combinations(range(count), 2)) if count > 2 else []
    if is_large(rows):
        pairs = [(fold, (fold + 1) % count) for fold in range(0, count, 2)] if pairs else []
    splits = []
    for first, second in pairs:
        scored = (folds == first) | (folds == second)
        splits.append(_split(rows, ~scored, scored, first + second - folds))
    splits = [split for split in splits if can_fit(split, rows)]

    # A fold that no pair can serve, as when there are only two, has its training rows divided afresh.
    served = {fold for split in splits for fold in np.unique(split.informs).tolist()}
    for fold in sorted(set(range(count)) - served):
        others, thirds = folds != fold, np.full(len(folds), -1)
        thirds[others] = assign_folds(rows.labels[others], rows.groups[others], 3, rows.seed)
        informs = np.full(len(folds), fold)
        splits += [_split(rows, others & (thirds != third), thirds == third, informs) for third in range(3)]
    return [split for split in splits if can_fit(split, rows)]


def whole_split(rows: Rows) -> Split:
    """For the model that is published: every row is fitted on."""
    everything = np.arange(len(rows.labels))
    return Split(everything, everything[:0], everything[:0])


def shares_scaling(rows: Rows) -> bool:
    return len(rows.labels) > _MAX_EXHAUSTIVE_ROWS


def scaling_samples(rows: Rows, splits: Sequence[Split]) -> tuple[list[Array], list[int]]:
    """Rows to fit scaling and selection on, and the sample that each split uses: always of its training rows.

    In a large collection a sample comes from a single fold, so that two serve all the splits.
    """
    if not shares_scaling(rows):
        return [split.train for split in splits], list(range(len(splits)))
    samples: list[Array] = []
    sample_of = []
    for split in splits:
        usable = [number for number, sample in enumerate(samples) if np.isin(sample, split.train).all()]
        sample_of.append(usable[0] if usable else len(samples))
        if not usable:
            folds = rows.folds[split.train]
            own = split.train[folds == np.bincount(folds).argmax()]
            # Selection needs something to tell apart, which a fold from a user's column may lack.
            own = own if np.ptp(rows.labels[own]) else split.train
            samples.append(own[stratified_sample(rows.labels[own], _SCALING_ROWS, rows.seed)])
    return samples, sample_of


def learnt_rows(rows: Rows, split: Split, training: Training, tuning: bool = False) -> Array:
    """The training rows that a classifier holds in memory. Every class is among them."""
    limit = learnt_limit(rows.classes, training, tuning)
    return split.train[stratified_sample(rows.labels[split.train], limit, rows.seed)]


def learnt_limit(classes: int, training: Training, tuning: bool = False) -> int:
    most, per_class = _LEARNT_ROWS if training.projection == "lda" else _LEARNT_UNPROJECTED_ROWS
    if tuning:
        most, per_class = min(most, _TUNED_ROWS[0]), min(per_class, _TUNED_ROWS[1])
    return max(most, per_class * classes)


def scored_rows(rows: Rows, split: Split) -> Array:
    """The held-out rows that classifiers are compared on. Drawn evenly, as common species count for more."""
    return split.test[stratified_sample(np.zeros(len(split.test), int), SCORED_ROWS, rows.seed)]


@dataclass(frozen=True)
class Rows:
    """What is known of the feature matrix's rows, as integers from 0: class, specimen group and fold."""

    labels: Array
    groups: Array
    folds: Array
    seed: int

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1


@dataclass(frozen=True)
class Split:
    """Ascending rows to fit on and to score, and the outer fold whose choice each scored row may inform."""

    train: Array
    test: Array
    informs: Array


FOLDS = 5
