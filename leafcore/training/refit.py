"""From a cross-validated choice to the weights of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from leafcore.arrays import Array
from leafcore.classifiers.predictors import Gallery, Weights, squashed
from leafcore.recipes.schema import Training
from leafcore.sampling import stratified_sample
from leafcore.training.choice import CrossValidation
from leafcore.training.splits import Rows
from leafcore.training.trials import fit_final

_GALLERY_ROWS = 30_000
_NOVELTY_LEVELS = 1000
_IMPORTANCE_ROWS = 5_000


def fit_weights(
    features: Array, rows: Rows, sources: Sequence[str], training: Training, validated: CrossValidation
) -> Weights:
    """Refit the winner on every row."""
    fitted = fit_final(features, rows, training, validated.winner, validated.temperature)
    shown = stratified_sample(rows.labels, _GALLERY_ROWS, rows.seed)
    names = np.frombuffer("\0".join(sources[row] for row in shown).encode(), np.uint8)
    points = fitted.likeness.apply(squashed(features[shown], fitted.pipeline.squash))
    gallery = Gallery(fitted.likeness, points, rows.labels[shown], names)
    levels = np.quantile(validated.novelty, np.linspace(0, 1, min(len(validated.novelty), _NOVELTY_LEVELS)))
    return Weights(fitted.pipeline, replace(fitted.novelty, tails=validated.tails), levels, gallery)


def descriptor_shares(
    weights: Weights, features: Array, rows: Rows, spans: Mapping[str, slice]
) -> dict[str, float]:
    """Each descriptor's share of the variance of the points that the classifier sees. The shares sum to 1."""
    projection = weights.pipeline.projection
    sample = squashed(
        features[stratified_sample(rows.labels, _IMPORTANCE_ROWS, rows.seed)], weights.pipeline.squash
    )
    sample = sample - sample.mean(axis=0)
    points = projection.apply(sample)
    points -= points.mean(axis=0)
    # The projection is linear, so a column's part in each point adds up exactly.
    pulls = points @ projection.weights.T if projection.weights.ndim == 2 else points * projection.weights
    by_column = np.zeros(features.shape[1])
    by_column[projection.columns] = (sample[:, projection.columns] * pulls).sum(axis=0)
    return {key: float(by_column[span].sum() / (by_column.sum() or 1)) for key, span in spans.items()}
