"""Feature matrices with a known answer."""

import numpy as np

from leafcore.classifiers.base import Examples
from leafcore.classifiers.predictors import Points
from leafcore.sampling import assign_folds
from leafcore.training.splits import Rows


def blobs(classes=4, each=30, width=12, apart=1.0, seed=0):
    """Gaussian classes of unit spread, sorted by label. Every `seed` draws from the same classes."""
    means = np.random.default_rng(99).normal(size=(classes, width)) * apart
    labels = np.repeat(np.arange(classes), each)
    noise = np.random.default_rng(seed).normal(size=(len(labels), width))
    return (means[labels] + noise).astype(np.float32), labels


def examples_of(features, labels):
    return Examples(Points(features), labels, np.arange(len(labels)), 0)


def rows_of(labels, groups=None):
    groups = np.arange(len(labels)) if groups is None else groups
    return Rows(labels, groups, assign_folds(labels, groups, 5), 0)
