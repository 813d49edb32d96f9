"""From a cross-validated choice to the weights of a model."""

from collections.abc import Mapping, Sequence

import numpy as np

from leafcore.arrays import Array
from leafcore.classifiers.choice import Verdict
from leafcore.classifiers.trials import Rows, fit_final
from leafcore.model import Gallery, Weights
from leafcore.recipes import Training
from leafcore.sampling import stratified_sample

_GALLERY_ROWS = 30_000
_NOVELTY_LEVELS = 1000
_IMPORTANCE_ROWS = 5_000


def fit_weights(
    features: Array, rows: Rows, sources: Sequence[str], training: Training, verdict: Verdict
) -> Weights:
    """Refit the winner on every row."""
    fitted = fit_final(features, rows, training, verdict.winner, verdict.temperature)
    shown = stratified_sample(rows.labels, _GALLERY_ROWS, rows.seed)
    names = np.frombuffer("\0".join(sources[row] for row in shown).encode(), np.uint8)
    points = fitted.likeness.apply(fitted.pipeline.squashed(features[shown]))
    gallery = Gallery(fitted.likeness, points, rows.labels[shown], names)
    levels = np.quantile(verdict.novelty, np.linspace(0, 1, min(len(verdict.novelty), _NOVELTY_LEVELS)))
    return Weights(fitted.pipeline, fitted.novelty, levels, gallery)


def descriptor_shares(
    weights: Weights, features: Array, rows: Rows, spans: Mapping[str, slice]
) -> dict[str, float]:
    """Each descriptor's share of the variance of the points that the classifier sees. The shares sum to 1."""
    projection = weights.pipeline.projection
    sample = weights.pipeline.squashed(features[stratified_sample(rows.labels, _IMPORTANCE_ROWS, rows.seed)])
    sample = sample - sample.mean(axis=0)
    points = projection.apply(sample)
    points -= points.mean(axis=0)
    # The projection is linear, so a column's part in each point adds up exactly.
    pulls = points @ projection.weights.T if projection.weights.ndim == 2 else points * projection.weights
    by_column = np.zeros(features.shape[1])
    by_column[projection.columns] = (sample[:, projection.columns] * pulls).sum(axis=0)
    return {key: float(by_column[span].sum() / (by_column.sum() or 1)) for key, span in spans.items()}
