"""Whether a new model may replace the one in production."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from leafcore.arrays import Array

CONFIDENT = 0.8
_SIGNIFICANCE = 0.05
_USUAL_DISPUTES = 0.05
_ABSORBED = 0.25


@dataclass(frozen=True)
class Decision:
    promote: bool
    reason: str


def compare(labels: Array, present: Array, ranked: Array, known: Array, tolerance: float) -> Decision:
    """Compare out-of-fold predictions, paired, on the specimens and labels of the present model.

    `present` is its prediction per specimen and `ranked` the new model's (n, 3) ranking. `known` holds the
    present model's species. The new one is judged by its first choice among them, so that it pays nothing for
    knowing more, unless a new species swallows a good part of an old one.
    """
    if not len(labels):
        return Decision(False, "it shares no specimen with the production model, so they cannot be compared")
    first_known = ranked[np.arange(len(ranked)), np.isin(ranked, known).argmax(axis=1)]
    was_right, is_right = present == labels, first_known == labels
    lost, gained = int((was_right & ~is_right).sum()), int((is_right & ~was_right).sum())
    scores = f"{is_right.mean():.1%} against {was_right.mean():.1%} on {len(labels):,} shared specimens"
    # McNemar's exact test: a few specimens change sides whenever the folds do.
    if (
        lost - gained > tolerance * len(labels)
        and stats.binom.sf(lost - 1, lost + gained, 0.5) < _SIGNIFICANCE
    ):
        return Decision(False, f"it is worse than the production model: {scores}")
    swallowed = was_right & ~np.isin(ranked[:, 0], known)
    for species, count in zip(*np.unique(labels[swallowed], return_counts=True), strict=True):
        if count >= max(3, _ABSORBED * (labels == species).sum()):
            takers, takings = np.unique(ranked[swallowed & (labels == species), 0], return_counts=True)
            return Decision(
                False,
                f"the new species {takers[takings.argmax()]} takes {count} specimens of {species}; "
                "it may be the same plant under another name",
            )
    return Decision(True, f"it is no worse than the production model: {scores}")


def check_labels(offered: Array, disputed: Array, usual: float) -> Decision:
    """Judge the new or changed labels `offered`; `disputed` marks those that the present model is sure are wrong.

    `usual` is the share of its own labels that it disputed out of fold. Each species is also judged alone, so
    that one bad batch cannot hide among many good ones.
    """
    species, members = np.unique(offered, return_inverse=True)
    counts = np.append(len(offered), np.bincount(members))
    disputes = np.append(disputed.sum(), np.bincount(members, disputed)).astype(int)
    chances = stats.binom.sf(disputes - 1, counts, usual + _USUAL_DISPUTES)
    chances[1:] *= 10 * len(species)
    worst = int(chances.argmin()) if chances.min() < _SIGNIFICANCE / 5 else 0
    finding = (
        f"the production model confidently disputes {disputes[worst]:,} of {counts[worst]:,} "
        f"new or changed labels{f' of {species[worst - 1]}' if worst else ''}"
    )
    if chances[worst] < _SIGNIFICANCE / 5:
        return Decision(False, f"{finding}; check them with `leafflow review`")
    return Decision(True, finding)
