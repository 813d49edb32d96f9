"""Neighbourhood component analysis with one weight per feature (Ariyapadath 2021, equations 9 and 10)."""

from numbers import Real

import numpy as np
from scipy.optimize import minimize
from sklearn.utils.validation import check_scalar

from leafcore.arrays import Array
from leafcore.selection.ranked import RankedSelector

_ITERATIONS = 20


class NCASelector(RankedSelector):
    def __init__(self, keep: int = 1000, regularisation: float = 1.0) -> None:
        self.keep = keep
        self.regularisation = regularisation

    def _score(self, features: Array, codes: Array) -> Array:
        check_scalar(self.regularisation, "regularisation", Real, min_val=0)
        arguments = features - features.mean(axis=0), codes[:, None] == codes, self.regularisation
        start = np.ones(features.shape[1])
        best = minimize(loss_and_gradient, start, arguments, "L-BFGS-B", True, options={"maxiter": _ITERATIONS})
        return np.abs(best.x)


def loss_and_gradient(weights: Array, features: Array, same: Array, regularisation: float) -> tuple[float, Array]:
    weighted = features * weights.astype(features.dtype)
    # A row's own norm is the same for all its neighbours, so the softmax does not need it.
    chances = weighted @ weighted.T
    chances = 2 * chances - np.diag(chances)
    np.fill_diagonal(chances, -np.inf)
    chances -= chances.max(axis=1, keepdims=True)
    # The floor keeps out subnormal numbers, which make the product below many times slower.
    np.exp(np.maximum(chances, -25, out=chances), out=chances)
    chances /= chances.sum(axis=1, keepdims=True)
    right = (chances * same).sum(axis=1, keepdims=True)
    pull = chances * (same - right)
    # Σ pull[i, j] (x[i] − x[j])² per column, expanded; the rows of `pull` sum to 0.
    spread = pull.sum(axis=0) @ features**2 - 2 * np.einsum("ij,ij->j", features, pull @ features)
    loss = regularisation * weights @ weights - right.sum(dtype=float)
    return float(loss), 2 * weights * (regularisation + spread)
