"""What the selectors share: checking the input, sampling, and keeping the best columns."""

from abc import abstractmethod
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_scalar, validate_data

from leafcore.arrays import Array, Mask
from leafcore.sampling import stratified_sample


class RankedSelector(SelectorMixin, BaseEstimator):
    """Keeps the `keep` best columns, or all if there are fewer, in their original order.

    After `fit`, `scores_` holds each column's merit, `ranking_` its rank (1 is the best, and constant columns
    come last) and `n_samples_fit_` the number of rows that the ranking was learned from.
    """

    # Past this many rows, the ranking is learned from a stratified sample.
    max_rows: ClassVar[int] = 3000

    keep: int

    def fit(self, X: Any, y: Any) -> Self:
        check_scalar(self.keep, "keep", Integral, min_val=1)
        features, labels = validate_data(self, X, y, dtype=[np.float32, np.float64], ensure_min_samples=2)
        check_classification_targets(labels)
        rows = stratified_sample(labels, self.max_rows, 0)
        features, codes = features[rows], np.unique(labels[rows], return_inverse=True)[1]
        low, span = features.min(axis=0), np.ptp(features, axis=0)
        varying = span > 0
        self.scores_ = np.full(len(span), -np.inf)
        if varying.any():
            scaled = (features[:, varying] - low[varying]) / span[varying]
            self.scores_[varying] = self._score(np.ascontiguousarray(scaled, np.float32), codes)
        self.ranking_ = np.argsort(np.argsort(-self.scores_, kind="stable")) + 1
        self.n_samples_fit_ = len(rows)
        return self

    @abstractmethod
    def _score(self, features: Array, codes: Array) -> Array:
        """Merit of each column of (rows, columns) float32 from 0 to 1, given classes numbered from 0."""

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return self.ranking_ <= self.keep

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
