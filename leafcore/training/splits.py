"""The outer and inner splits of nested cross-validation.

A model fitted without folds i and j is scored on j to choose for i, and on i to choose for j. Five folds
thus need ten inner fits where the textbook needs twenty.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from leafcore.arrays import Array
from leafcore.sampling import assign_folds, stratified_sample

_MAX_EXHAUSTIVE_ROWS = 10_000
_MAX_EXHAUSTIVE_CELLS = 1_000_000
_TUNING_ROWS = 20_000


def is_large(rows: Rows) -> bool:
    """Whether trying every candidate on every fold would take too long."""
    count = len(rows.labels)
    return bool(count > _MAX_EXHAUSTIVE_ROWS or count * (rows.labels.max() + 1) > _MAX_EXHAUSTIVE_CELLS)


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
    sampled = np.ones(len(folds), bool)
    if is_large(rows):
        pairs = [(fold, (fold + 1) % count) for fold in range(0, count, 2)] if pairs else []
        sampled[:] = False
        sampled[stratified_sample(rows.labels, max(_TUNING_ROWS, 10 * rows.labels.max()), rows.seed)] = True
    splits = []
    for first, second in pairs:
        scored = (folds == first) | (folds == second)
        splits.append(_split(rows, sampled & ~scored, sampled & scored, first + second - folds))
    splits = [split for split in splits if can_fit(split, rows)]

    # A fold that no pair can serve, as when there are only two, has its training rows divided afresh.
    served = {fold for split in splits for fold in np.unique(split.informs).tolist()}
    for fold in sorted(set(range(count)) - served):
        others, thirds = sampled & (folds != fold), np.full(len(folds), -1)
        thirds[others] = assign_folds(rows.labels[others], rows.groups[others], 3, rows.seed)
        informs = np.full(len(folds), fold)
        splits += [_split(rows, others & (thirds != third), thirds == third, informs) for third in range(3)]
    return [split for split in splits if can_fit(split, rows)]


@dataclass(frozen=True)
class Rows:
    """What is known of the feature matrix's rows, as integers from 0: class, specimen group and fold."""

    labels: Array
    groups: Array
    folds: Array
    seed: int


@dataclass(frozen=True)
class Split:
    """Row indices to fit on and to score, and the outer fold whose choice each scored row may inform."""

    train: Array
    test: Array
    informs: Array


FOLDS = 5
