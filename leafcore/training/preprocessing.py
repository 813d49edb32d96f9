"""The steps in front of a classifier, fitted once on a fold's training rows and shared by all candidates."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np

from leafcore.arrays import Array
from leafcore.classifiers.base import Classifier
from leafcore.classifiers.discriminant import reciprocal
from leafcore.classifiers.predictors import Projection, Squash, squashed
from leafcore.recipes.schema import Training
from leafcore.sampling import stratified_sample
from leafcore.selection import SELECTORS

_SQUASH_ROWS = 5_000


class View(NamedTuple):
    """The settings of a discriminant projection. Classifiers with one view see the same points."""

    shrinkage: float
    spread_axes: int


def view_of(classifier: Classifier, training: Training) -> View | None:
    """None stands for the scaled columns as they are."""
    projected = training.projection == "lda" or classifier.learns_from_means
    return View(classifier.shrinkage, classifier.spread_axes) if projected else None


@dataclass(frozen=True)
class Preprocessing:
    """`scaling` keeps the selected columns of `squashed` features, whose means are `centre`."""

    squash: Squash | None
    scaling: Projection
    centre: Array

    def centred(self, features: Array) -> Array:
        """The selected columns of features as they are stored, squashed and less their `centre`."""
        tamed, columns = squashed(features, self.squash), self.scaling.columns
        centred: Array = (tamed if len(columns) == tamed.shape[1] else tamed[:, columns]) - self.centre
        return centred


def fit_preprocessing(features: Array, labels: Array, training: Training, seed: int) -> Preprocessing:
    """Scaling and selection of (n, d) float32 `features`, as a recipe asks."""
    squash = None
    if training.projection == "lda":
        squash = fit_squash(features[stratified_sample(labels, _SQUASH_ROWS, seed)])
    features = squashed(features, squash)
    scaling = _scaling(features, training)
    if training.selector is not None:
        selector = resolve_name(SELECTORS[training.selector])(keep=training.keep)
        columns = selector.fit(scaling.apply(features), labels).get_support(indices=True)
        scaling = Projection(columns, scaling.offset[columns], scaling.weights[columns])
    return Preprocessing(squash, scaling, features.mean(axis=0)[scaling.columns])


def fit_squash(sample: Array) -> Squash:
    centre = np.median(sample, axis=0)
    return Squash(centre, reciprocal(sample.std(axis=0, dtype=float), centre))


def _scaling(features: Array, training: Training) -> Projection:
    from sklearn.preprocessing import MinMaxScaler, StandardScaler

    if training.scaling == "minmax":
        scaler = MinMaxScaler().fit(features)
        offset, scale = scaler.data_min_, scaler.scale_
    else:
        scaler = StandardScaler().fit(features)
        offset, scale = scaler.mean_, 1 / scaler.scale_
    return Projection(np.arange(len(scale)), offset.astype(np.float32), scale.astype(np.float32))
