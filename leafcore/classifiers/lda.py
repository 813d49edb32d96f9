"""Shrinkage linear discriminant analysis: the nearest class mean in the discriminant projection."""

from typing import Any, ClassVar

from leafcore.classifiers.base import Classifier, Examples
from leafcore.classifiers.predictors import Centroids
from leafcore.classifiers.sums import class_means


class LinearDiscriminant(Classifier):
    grid: ClassVar[dict[str, list[Any]]] = {"shrinkage": [0.02, 0.1, 0.3, 0.7]}
    learns_from_means: ClassVar[bool] = True

    def fit(self, examples: Examples) -> Centroids:
        return Centroids(class_means(examples.points.values, examples.labels))
