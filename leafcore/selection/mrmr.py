"""Minimum redundancy, maximum relevance, in its quotient form (Ding and Peng 2005)."""

import numpy as np
from scipy.special import xlogy

from leafcore.arrays import Array, compiled
from leafcore.selection.ranked import RankedSelector

_BINS = 8


class MRMRSelector(RankedSelector):
    """Picks, one at a time, the column with the highest ratio of its mutual information with the class to its
    mean mutual information with those already picked. Columns are cut into eight bins of equal count.

    `scores_` is minus the order of picking; past `keep`, the last ratio decides.
    """

    def __init__(self, keep: int = 1000) -> None:
        self.keep = keep

    def _score(self, features: Array, codes: Array) -> Array:
        binned = _binned(features)
        counts = np.arange(len(codes) + 1)
        terms = -xlogy(counts / len(codes), counts / len(codes))
        waiting = np.arange(len(binned))
        entropies = _joint_entropies(binned, waiting, np.zeros(len(codes), np.uint16), terms)

        def information(other: Array, columns: Array) -> Array:
            joint = _joint_entropies(binned, columns, other.astype(np.uint16), terms)
            shared: Array = entropies[columns] + terms[np.bincount(other)].sum() - joint
            return shared

        merit = relevance = information(codes, waiting)
        redundancy = np.zeros(len(binned))
        picked: list[int] = []
        while len(waiting) and len(picked) < self.keep:
            picked.append(waiting[merit.argmax()])
            waiting = waiting[waiting != picked[-1]]
            redundancy[waiting] += information(binned[picked[-1]], waiting)
            merit = relevance[waiting] / np.maximum(redundancy[waiting] / len(picked), 1e-9)
        return -np.argsort([*picked, *waiting[np.argsort(-merit, kind="stable")]])


def _binned(features: Array) -> Array:
    """(columns, rows) uint8. Equal values share a bin, and the lowest value is split from the next."""
    columns = np.ascontiguousarray(features.T)
    edges = np.sort(columns)[:, (np.arange(1, _BINS) * len(features) - 1) // _BINS]
    # A column that is mostly at its top would otherwise fall into a single bin.
    edges = np.minimum(edges, np.nextafter(np.float32(1), np.float32(0)))
    binned: Array = (columns[:, None] > edges[:, :, None]).sum(axis=1, dtype=np.uint8)
    return binned


@compiled
def _joint_entropies(binned: Array, columns: Array, other: Array, terms: Array) -> Array:
    """Entropy of each of `columns` together with `other`. `terms[n]` is −p log p for a cell of n rows."""
    offsets = other.astype(np.uint32) * np.uint32(_BINS)
    cells = np.empty(offsets.max() + _BINS, np.uint32)
    entropies = np.zeros(len(columns))
    for index in range(len(columns)):
        column = binned[columns[index]]
        cells[:] = 0
        for row in range(len(column)):
            cells[offsets[row] + column[row]] += 1
        for count in cells:
            entropies[index] += terms[count]
    return entropies
