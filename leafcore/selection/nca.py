"""Neighbourhood component analysis with one weight per feature (Ariyapadath 2021, equations 9 and 10)."""

from numbers import Real

import numpy as np
from sklearn.utils.validation import check_scalar

from leafcore.arrays import Array, Mask
from leafcore.selection.ranked import RankedSelector

_STEPS = 20
_RATE = 0.2
_STEEPEST = 2.0
# At this total weighted variance a row has a handful of likely neighbours, however many columns there are.
_STARTING_VARIANCE = 8.0


class NCASelector(RankedSelector):
    """Weighs the columns so that a row's nearest neighbour is likely to share its class.

    `regularisation` is the cost of a squared weight, in rows wrongly matched. `scores_` holds the weights.
    """

    def __init__(self, keep: int = 1000, regularisation: float = 1.0) -> None:
        self.keep = keep
        self.regularisation = regularisation

    def _score(self, features: Array, codes: Array) -> Array:
        check_scalar(self.regularisation, "regularisation", Real, min_val=0, include_boundaries="neither")
        centred, same = features - features.mean(axis=0), codes[:, None] == codes
        weights = np.full(features.shape[1], np.sqrt(_STARTING_VARIANCE / centred.var(axis=0).sum()), float)
        # At the optimum most weights are 0, in no order. Steps that multiply keep them apart on the way.
        for _ in range(_STEPS):
            gradient = loss_and_gradient(weights, centred, same, self.regularisation)[1]
            slope = gradient / (2 * self.regularisation * weights)
            weights *= np.exp(-_RATE * slope.clip(-_STEEPEST, _STEEPEST))
        return weights


def loss_and_gradient(weights: Array, features: Array, same: Mask, penalty: float) -> tuple[float, Array]:
    """`penalty` × Σ weights², less the expected number of rows that pick a neighbour of their own class.

    `weights` is (d,), `features` (n, d), and `same` (n, n) tells which rows share a class. Row i picks j with
    a chance proportional to exp(−‖weights × (xᵢ − xⱼ)‖²).
    """
    weighted = features * weights.astype(features.dtype)
    chances = weighted @ weighted.T
    # A row's own norm is the same for all its neighbours, so the softmax does not need it.
    chances = 2 * chances - np.diag(chances)
    np.fill_diagonal(chances, -np.inf)
    chances -= chances.max(axis=1, keepdims=True)
    # The floor keeps out subnormal numbers, which make the product below many times slower.
    np.exp(np.maximum(chances, -25, out=chances), out=chances)
    chances /= chances.sum(axis=1, keepdims=True)
    right = (chances * same).sum(axis=1, keepdims=True)
    pull = chances * (same - right)
    # Σ pull[i, j] (xᵢ − xⱼ)² per column, expanded; each row of `pull` sums to 0.
    spread = pull.sum(axis=0) @ features**2 - 2 * np.einsum("ij,ij->j", features, pull @ features)
    return float(penalty * weights @ weights - right.sum()), 2 * weights * (penalty + spread)
