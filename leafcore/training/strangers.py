"""What a model learns in order to tell a stranger from the species that it knows."""

import numpy as np

from leafcore.arrays import Array
from leafcore.classifiers.predictors import Strangeness, Tails
from leafcore.sampling import stratified_sample
from leafcore.training.jobs import Results
from leafcore.training.preprocessing import View
from leafcore.training.splits import Rows

SHRINKAGE = 0.3
# Examples are compared where the default SVM compares them.
EXAMPLE_VIEW = View(0.8, 200)
_MOST_EXAMPLES = 5_000
_TAIL = 0.2
_LEVEL_AT_SPECIES = 14
_HANDICAPS = -0.5, 3


def example_rows(rows: Rows, train: Array) -> Array:
    """Those of the training rows that a leaf is compared with."""
    labels = rows.labels[train]
    return train[stratified_sample(labels, max(_MOST_EXAMPLES, 2 * len(np.unique(labels)) - 2), rows.seed)]


def strangeness_of(fitted: Results, examples: Array) -> Strangeness:
    """Its `tails` do nothing yet, as they come from rows that it has not seen."""
    return Strangeness(fitted["novelty"], fitted[str(EXAMPLE_VIEW)], examples, Tails(np.zeros(2), np.ones(2)))


def fit_tails(measures: Array, species: int) -> Tails:
    """From the (n, 2) out-of-fold `measures` of known leaves.

    Known leaves with a poor mask lie far outside the discriminant's space too. The more species there are,
    the more strangers show within it, so the second measure is handicapped by a tail for each doubling.
    """
    start = np.quantile(measures, 1 - _TAIL, axis=0)
    length = np.maximum(measures - start, 0).mean(axis=0) / _TAIL + 1e-6
    handicap = np.clip(np.log2(species / _LEVEL_AT_SPECIES), *_HANDICAPS)
    return Tails(start + np.array([0, handicap]) * length, length)
