"""Answers at the rank that can be defended: the species, else its genus, else its family, else none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leafcore.arrays import Array
from leafcore.name_forms import is_scientific
from leafcore.taxa import parse_name
from leafcore.training.precision import confidence_needed


class Rankings(NamedTuple):
    """(n, k) classes, likeliest first and -1 for none, and their probabilities."""

    classes: Array
    probabilities: Array


class Determinations(NamedTuple):
    """For each ranking a name, its rank and its probability. Where there is none, `name` is None."""

    name: Array
    rank: Array
    confidence: Array


@dataclass(frozen=True)
class Rank:
    """`taxa` has each class's name at this rank, or "" if it has none."""

    name: str
    taxa: Array

    def likeliest(self, rankings: Rankings) -> tuple[Array, Array]:
        """For each ranking, the taxon whose classes have the most probability between them, and that sum."""
        names, codes = np.unique(np.append(self.taxa, ""), return_inverse=True)
        # An empty place takes the last code, and "" sorts first.
        ranked = codes[rankings.classes]
        shares = np.where(ranked == 0, 0, rankings.probabilities)
        sums = np.column_stack([(shares * (ranked == column[:, None])).sum(axis=1) for column in ranked.T])
        rows, best = np.arange(len(sums)), sums.argmax(axis=1)
        return names[ranked[rows, best]], sums[rows, best].clip(max=1)


def ranks_of(classes: Sequence[str], rank: str, families: Mapping[str, str]) -> list[Rank]:
    """The classes' own `rank`, and each one above it that some of them have.

    >>> [(it.name, it.taxa.tolist()) for it in ranks_of(["Acer rubrum", "V01"], "species", {})]
    [('species', ['Acer rubrum', 'V01']), ('genus', ['Acer', ''])]
    """
    names = {rank: list(classes)}
    if rank == "species":
        # "Red oak" parses as a species too.
        names["genus"] = [(is_scientific(name) and parse_name(name).genus) or "" for name in classes]
    if rank != "family":
        names["family"] = [families.get(name, "") for name in classes]
    return [Rank(name, np.array(taxa, object)) for name, taxa in names.items() if any(taxa)]


def find_thresholds(
    ranks: Sequence[Rank], out_of_fold: Rankings, labels: Array, precision: float
) -> dict[str, float]:
    """The confidence needed at each rank. A rank is judged on the answers that those below it pass up."""
    thresholds, open_rows = {}, np.ones(len(labels), bool)
    for rank in ranks:
        names, confidence = rank.likeliest(out_of_fold)
        judged, correct = open_rows & (names != ""), names == rank.taxa[labels]
        thresholds[rank.name] = confidence_needed(confidence[judged], correct[judged], precision)
        open_rows &= ~(judged & (confidence >= thresholds[rank.name]))
    return thresholds


def determine(ranks: Sequence[Rank], rankings: Rankings, thresholds: Mapping[str, float]) -> Determinations:
    """Each ranking's name at the lowest rank whose threshold it meets.

    >>> ranks = ranks_of(["Acer negundo", "Acer rubrum"], "species", {})
    >>> rankings = Rankings(np.array([[0, 1], [1, 0]]), np.array([[0.9, 0.1], [0.51, 0.49]]))
    >>> determine(ranks, rankings, {"species": 0.8, "genus": 0.8}).name.tolist()
    ['Acer negundo', 'Acer']
    """
    count = len(rankings.classes)
    found = Determinations(np.full(count, None), np.full(count, None), np.full(count, np.nan))
    for rank in reversed(ranks):
        names, confidence = rank.likeliest(rankings)
        sure = (names != "") & (confidence >= thresholds[rank.name])
        found.name[sure], found.rank[sure], found.confidence[sure] = names[sure], rank.name, confidence[sure]
    return found


def summarise(
    ranks: Sequence[Rank], out_of_fold: Rankings, labels: Array, precision: float
) -> list[dict[str, object]]:
    """For a model's card: each rank's threshold, the share `answered` there, and their `precision`."""
    thresholds = find_thresholds(ranks, out_of_fold, labels, precision)
    found = determine(ranks, out_of_fold, thresholds)
    summary: list[dict[str, object]] = []
    for rank in ranks:
        named = found.rank == rank.name
        correct = found.name[named] == rank.taxa[labels[named]]
        summary.append(
            {
                "rank": rank.name,
                "confidence": thresholds[rank.name] if thresholds[rank.name] <= 1 else None,
                "answered": float(named.mean()),
                "precision": float(correct.mean()) if named.any() else None,
            }
        )
    return summary
