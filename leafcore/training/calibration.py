"""Temperature scaling: one number that turns a classifier's scores into honest probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leafcore.arrays import Array

TEMPERATURES = 2.0 ** np.arange(-10, 11, 0.25)
_LEADERS = 12
_ONE_BAND_UP_TO, _BANDS = 200, 24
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


def _in_bands(scores: Array) -> tuple[Array, Array]:
    """The leaders' scores, and the means of bands of ranks behind them; and how many classes each stands for.

    Thousands of unlikely classes add up, and one mean for them all would hide most of their probability.
    """
    classes = scores.shape[1]
    bands = _BANDS if classes > _ONE_BAND_UP_TO else 1
    ranks = np.concatenate([np.arange(1, _LEADERS), np.geomspace(_LEADERS, classes, bands + 1).round()])
    starts = np.unique(classes - ranks.astype(int))
    counts = np.diff(starts, append=classes).astype(np.float32)
    return np.add.reduceat(np.sort(scores, axis=1), starts, axis=1) / counts, counts


def sum_losses(scores: Array, labels: Array) -> Losses:
    """Sum up (n, classes) `scores` against the column of each row's true class."""
    rows, classes = scores.shape
    correct = int((scores.argmax(axis=1) == labels).sum())
    scores = scores - scores.max(axis=1, keepdims=True)
    own = scores[np.arange(rows), labels]
    counts = np.ones(classes, np.float32)
    if classes > _LEADERS + 1:
        scores, counts = _in_bands(scores)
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
