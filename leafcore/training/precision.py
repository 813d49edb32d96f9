"""How often answers above a confidence were right in cross-validation."""

import math

import numpy as np

from leafcore.arrays import Array, Mask

MIN_PRECISION = 0.95
# The places of a ranking that are kept out of fold, and that count towards a genus or a family.
RANKED = 5
# A model that seldom errs keeps its precision with every answer in, but a toss-up is no determination.
_TOSS_UP = 2 / 3
_CURVE_POINTS = 50


def confidence_needed(confidence: Array, correct: Mask, precision: float) -> float:
    """The lowest confidence from which answers are right that often. It is infinite if there is none.

    >>> confidence_needed(np.array([0.99, 0.9, 0.8, 0.7]), np.array([True, True, True, False]), 0.95)
    0.8
    """
    levels, answered, mistakes = _from_the_surest(confidence, correct)
    enough = np.flatnonzero(mistakes <= (1 - precision) * answered + 1e-9)
    if not precision or not len(levels):
        return precision
    if not len(enough):
        return math.inf
    # Below its least sure answer, cross-validation is silent and the calibration has to speak.
    lowest = min(levels[-1], precision) if enough[-1] == len(levels) - 1 else levels[enough[-1]]
    return float(max(lowest, min(_TOSS_UP, precision)))


def precision_curve(confidence: Array, correct: Mask) -> list[dict[str, float]]:
    """At some confidences, from the highest: the share that is `answered`, and their `precision`.

    >>> precision_curve(np.array([0.9, 0.6]), np.array([True, False]))[-1]
    {'confidence': 0.6, 'answered': 1.0, 'precision': 0.5}
    """
    levels, answered, mistakes = _from_the_surest(confidence, correct)
    steps = np.linspace(0, len(correct), _CURVE_POINTS + 1)[1:]
    return [
        {
            "confidence": float(levels[at]),
            "answered": float(answered[at] / len(correct)),
            "precision": float(1 - mistakes[at] / answered[at]),
        }
        for at in np.unique(np.searchsorted(answered, steps))
    ]


def _from_the_surest(confidence: Array, correct: Mask) -> tuple[Array, Array, Array]:
    """Each distinct confidence, and the answers and the mistakes at or above it."""
    levels, level_of, counts = np.unique(confidence, return_inverse=True, return_counts=True)
    mistakes = np.bincount(level_of[~correct], minlength=len(levels))
    return levels[::-1], counts[::-1].cumsum(), mistakes[::-1].cumsum()
