"""The units of cross-validation: a fold's shared work, one classifier's settings on it, and the final fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from leafcore.arrays import Array
from leafcore.classifiers.base import Examples
from leafcore.classifiers.predictors import (
    Pipeline,
    Points,
    Predictor,
    Projection,
    Strangeness,
    chunks,
    softmax,
    squashed,
)
from leafcore.recipes.candidates import Candidate
from leafcore.recipes.schema import Training
from leafcore.training.calibration import Losses, sum_losses
from leafcore.training.precision import RANKED
from leafcore.training.preprocessing import Preprocessor, ViewKey, view_key
from leafcore.training.splits import Rows, Split
from leafcore.training.strangers import SHRINKAGE

_LIKENESS_AXES = 16


@dataclass(frozen=True)
class Fold:
    """A split after its preprocessing. `classes` are those it can predict; `labels` are the scored rows'."""

    views: dict[ViewKey, tuple[Examples, Points]]
    classes: Array
    labels: Array
    informs: Array
    novelty: Array


@dataclass(frozen=True)
class Predictions:
    """Per row: the (n, RANKED) likeliest classes, their probabilities, and that of the true class."""

    ranked: Array
    probabilities: Array
    own: Array


@dataclass(frozen=True)
class Trial:
    """`losses` by candidate and outer fold informed; `predictions` for those given a temperature."""

    losses: dict[tuple[Candidate, int], Losses]
    predictions: dict[Candidate, Predictions]


@dataclass(frozen=True)
class Fitted:
    """`likeness` projects to the space in which similar specimens are close."""

    pipeline: Pipeline
    novelty: Strangeness
    likeness: Projection


def prepare_fold(
    features: Array,
    rows: Rows,
    split: Split,
    training: Training,
    candidates: Sequence[Candidate],
    novel: bool,
) -> Fold:
    """Fit the preprocessing on the training rows, and project both sides as the candidates need."""
    preprocessor = Preprocessor(
        features[split.train], rows.labels[split.train], rows.groups[split.train], training, rows.seed
    )
    held = squashed(features[split.test], preprocessor.squash)
    views = {}
    for key in {view_key(candidate.classifier, training) for candidate in candidates}:
        projection, examples = preprocessor.view(key)
        views[key] = examples, Points(projection.apply(held))
    novelty = preprocessor.strangeness().measures(held) if novel else np.empty(0)
    return Fold(views, preprocessor.classes, rows.labels[split.test], split.informs, novelty)


def novelty_of(fold: Fold) -> Array:
    """A task of its own, so that the rest of the fold stays on its worker."""
    return fold.novelty


def run_trial(
    fold: Fold, training: Training, candidates: Sequence[Candidate], temperatures: Mapping[Candidate, float]
) -> Trial:
    """Fit and score some candidates on a fold. Those with a temperature also give their predictions."""
    trial = Trial({}, {})
    column = np.searchsorted(fold.classes, fold.labels).clip(max=len(fold.classes) - 1)
    # A class with no training row counts as a mistake, but says nothing about settings.
    known = fold.classes[column] == fold.labels
    for candidate in candidates:
        examples, held = fold.views[view_key(candidate.classifier, training)]
        scores = _scores(candidate.classifier.fit(examples), held, len(examples.labels))
        for informed in np.unique(fold.informs).tolist():
            part = known & (fold.informs == informed)
            trial.losses[candidate, informed] = sum_losses(scores[part], column[part])
        if candidate in temperatures:
            shares = softmax(scores / np.float32(temperatures[candidate]))
            order = np.argsort(-scores, axis=1, kind="stable")[:, :RANKED]
            padding = (0, 0), (0, RANKED - order.shape[1])
            trial.predictions[candidate] = Predictions(
                np.pad(fold.classes[order], padding, constant_values=-1),
                np.pad(np.take_along_axis(shares, order, axis=1), padding),
                shares[np.arange(len(shares)), column] * known,
            )
    return trial


def fit_final(
    features: Array, rows: Rows, training: Training, winner: Candidate, temperature: float
) -> Fitted:
    """Fit the preprocessing and the winner on every row."""
    preprocessor = Preprocessor(features, rows.labels, rows.groups, training, rows.seed)
    projection, examples = preprocessor.view(view_key(winner.classifier, training))
    return Fitted(
        Pipeline(preprocessor.squash, projection, winner.classifier.fit(examples), temperature),
        preprocessor.strangeness(),
        preprocessor.discriminant.projection(SHRINKAGE, _LIKENESS_AXES),
    )


def _scores(predictor: Predictor, held: Points, training_rows: int) -> Array:
    parts = chunks(len(held.values), min(training_rows, 20_000))
    if len(parts) == 1:
        return predictor.scores(held)
    return np.concatenate([predictor.scores(Points(held.values[part])) for part in parts])
