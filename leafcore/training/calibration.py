"""Temperature scaling: one number that turns a classifier's scores into honest probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leafcore.arrays import Array

TEMPERATURES = 2.0 ** np.arange(-8, 11, 0.25)
_LEADERS = 12
_SURE = 1e-6


@dataclass(frozen=True)
class Losses:
    """Sums over held-out rows at each of TEMPERATURES. They add up, so scores never leave their worker.

    `log_loss` sums −log p of the true class, `complement_loss` −log (1 − p), and `brier` the squared error.
    """

    rows: int
    correct: int
    log_loss: Array
    complement_loss: Array
    brier: Array

    def __add__(self, other: Self) -> Losses:
        return Losses(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @property
    def temperature(self) -> float:
        return float(TEMPERATURES[self._best])

    @property
    def loss(self) -> float:
        """Mean Brier score once calibrated. It separates candidates whose accuracies tie."""
        return float(self.brier[self._best] / max(1, self.rows))

    @property
    def _best(self) -> int:
        # Platt's target, (n + 1) / (n + 2): n right answers in a row do not prove certainty.
        return int(np.argmin((self.rows + 1) * self.log_loss + self.complement_loss))


def sum_losses(scores: Array, labels: Array) -> Losses:
    """Sum up (n, classes) `scores` against the column of each row's true class."""
    rows, classes = scores.shape
    correct = int((scores.argmax(axis=1) == labels).sum())
    scores = scores - scores.max(axis=1, keepdims=True)
    own = scores[np.arange(rows), labels]
    counts = np.ones(classes, np.float32)
    if classes > _LEADERS + 1:
        # The classes behind the leaders stand together at their mean.
        scores = np.partition(scores, -_LEADERS, axis=1)
        scores = np.column_stack([scores[:, :-_LEADERS].mean(axis=1), scores[:, -_LEADERS:]])
        counts = np.array([classes - _LEADERS] + [1] * _LEADERS, np.float32)
    sums = np.zeros((3, len(TEMPERATURES)))
    for start in range(0, rows, 2000):
        part, inverse_temperatures = (
            slice(start, start + 2000),
            (1 / TEMPERATURES).astype(np.float32)[:, None],
        )
        weights = np.exp(np.maximum(scores[part] * inverse_temperatures[..., None], -40))
        total = (weights @ counts).astype(float)
        share = np.clip(np.exp(np.maximum(own[part] * inverse_temperatures, -40)) / total, _SURE, 1 - _SURE)
        brier = (np.square(weights) @ counts) / total**2 - 2 * share + 1
        sums += np.sum([-np.log(share), -np.log1p(-share), brier], axis=2)
    return Losses(rows, correct, *sums)
