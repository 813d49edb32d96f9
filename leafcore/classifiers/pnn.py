"""Probabilistic neural network: a Gaussian window on every training point, averaged per class."""

from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from leafcore.arrays import Array
from leafcore.classifiers.base import Examples
from leafcore.classifiers.indexed import IndexedParzen
from leafcore.classifiers.knn import Memorising
from leafcore.classifiers.predictors import Parzen, Points, chunks, softmax


class ParzenWindows(Memorising):
    grid: ClassVar[dict[str, list[Any]]] = {"sigma": [0.25, 1.0, 2.0, 4.0]}

    sigma: float = Field(1.0, gt=0)

    def fit(self, examples: Examples) -> Parzen | IndexedParzen:
        if index := self.index(examples):
            return IndexedParzen(index, examples.labels, self.sigma)
        return Parzen(examples.points.values, examples.labels, self.sigma)


class PNNClassifier(ClassifierMixin, BaseEstimator):
    """The bare network for scikit-learn pipelines: no scaling, tuning or calibration. Classes weigh the same.

    >>> PNNClassifier(sigma=0.5).fit([[0], [1], [5]], ["a", "a", "b"]).predict([[2], [4]]).tolist()
    ['a', 'b']
    """

    def __init__(self, sigma: float = 0.05) -> None:
        self.sigma = sigma

    def fit(self, X: Any, y: Any) -> Self:
        if not self.sigma > 0:
            raise ValueError(f"sigma must be positive, not {self.sigma}")
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        order = np.argsort(labels, kind="stable")
        self.windows_ = Parzen(X[order], labels[order], self.sigma)
        return self

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        parts = chunks(len(X), len(self.windows_.points))
        return np.concatenate([softmax(self.windows_.scores(Points(X[rows]))) for rows in parts])

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        predicted: Array = self.classes_[best]
        return predicted
