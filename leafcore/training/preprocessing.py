"""The steps in front of a classifier, fitted once on a fold's training rows and shared by all candidates."""

from functools import cached_property
from pkgutil import resolve_name

import numpy as np
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from leafcore.arrays import Array
from leafcore.classifiers.base import Classifier, Examples
from leafcore.classifiers.discriminant import Discriminant, reciprocal
from leafcore.classifiers.predictors import Points, Projection, Squash, Strangeness, squashed
from leafcore.recipes.schema import Training
from leafcore.sampling import stratified_sample
from leafcore.selection import SELECTORS
from leafcore.training.strangers import fit_strangeness

type ViewKey = tuple[float, int] | None
_SQUASH_ROWS = 5_000


def view_key(classifier: Classifier, training: Training) -> ViewKey:
    """Classifiers with one key see the same points. It holds the projection's settings, if there is one."""
    projected = training.projection == "lda" or classifier.always_projected
    return (classifier.shrinkage, classifier.spread_axes) if projected else None


class Preprocessor:
    """Scaling, selection and projection of (n, d) float32 `features`, as a recipe asks.

    `classes` holds the labels that occur; classifiers see their positions in it.
    """

    def __init__(self, features: Array, labels: Array, groups: Array, training: Training, seed: int) -> None:
        self.classes, self._labels = np.unique(labels, return_inverse=True)
        self.squash = None
        if training.projection == "lda":
            sample = features[stratified_sample(labels, _SQUASH_ROWS, seed)]
            centre = np.median(sample, axis=0)
            self.squash = Squash(centre, reciprocal(sample.std(axis=0, dtype=float), centre))
        self._features = squashed(features, self.squash)
        self._groups, self._training, self._seed = groups, training, seed

    def view(self, key: ViewKey) -> tuple[Projection, Examples]:
        """The projection for a `view_key`, and the training rows seen through it."""
        if key is None:
            offset, scale = self._scaling.offset[self.columns], self._scaling.weights[self.columns]
            projection = Projection(self.columns, offset, scale)
        else:
            projection = self.discriminant.projection(*key)
        order = np.argsort(self._labels, kind="stable")
        points = Points(projection.apply(self._features)[order])
        return projection, Examples(points, self._labels[order], self._groups[order], self._seed)

    def strangeness(self) -> Strangeness:
        return fit_strangeness(self.discriminant, self._features, self._labels, self._seed)

    @cached_property
    def discriminant(self) -> Discriminant:
        return Discriminant(self._features, self._labels, self.columns)

    @cached_property
    def columns(self) -> Array:
        """The columns that the recipe's selector keeps."""
        if self._training.selector is None:
            return np.arange(self._features.shape[1])
        selector = resolve_name(SELECTORS[self._training.selector])(keep=self._training.keep)
        kept: Array = selector.fit(self._scaling.apply(self._features), self._labels).get_support(
            indices=True
        )
        return kept

    @cached_property
    def _scaling(self) -> Projection:
        if self._training.scaling == "minmax":
            scaler = MinMaxScaler().fit(self._features)
            offset, scale = scaler.data_min_, scaler.scale_
        else:
            scaler = StandardScaler().fit(self._features)
            offset, scale = scaler.mean_, 1 / scaler.scale_
        return Projection(np.arange(len(scale)), offset.astype(np.float32), scale.astype(np.float32))
