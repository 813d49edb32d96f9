"""Seeded, stratified samples and folds."""

import numpy as np

from leafcore.arrays import Array


def stratified_sample(labels: Array, limit: int, seed: int = 0) -> Array:
    """Sorted indices of at most `limit` rows. Rare classes stay whole and common ones are cut evenly.

    >>> labels = np.repeat([0, 1], [100, 2])
    >>> np.bincount(labels[stratified_sample(labels, 10)]).tolist()
    [8, 2]
    """
    if len(labels) <= limit:
        return np.arange(len(labels))
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    turn = np.empty(len(labels), np.intp)
    turn[by_class] = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return np.sort(shuffled[np.argsort(turn[shuffled], kind="stable")[:limit]])


def assign_folds(labels: Array, groups: Array, count: int, seed: int = 0) -> Array:
    """A fold from 0 to `count` - 1 for each row. A group stays whole and each class is spread evenly.

    `labels` and `groups` are integers. There are fewer folds if there are fewer groups. Unlike scikit-learn's
    StratifiedGroupKFold, this takes classes rarer than `count`, and its time does not grow with their number.

    >>> assign_folds(np.array([0, 0, 0]), groups=np.array([7, 7, 8]), count=2).tolist()
    [0, 0, 1]
    """
    _, first, group_of_row, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    count = min(count, len(sizes))
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    fold_of_group = np.empty(len(sizes), np.intp)
    totals, of_class, current = [0] * count, [0] * count, None
    for group in shuffled[np.lexsort((-sizes[shuffled], labels[first][shuffled]))]:
        if labels[first[group]] != current:
            of_class, current = [0] * count, labels[first[group]]
        _, _, fold = min(zip(of_class, totals, range(count), strict=True))
        fold_of_group[group] = fold
        of_class[fold] += int(sizes[group])
        totals[fold] += int(sizes[group])
    return fold_of_group[group_of_row]
