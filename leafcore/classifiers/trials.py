"""The units of cross-validation: a fold's shared work, one classifier's settings on it, and the final fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from leafcore.arrays import Array
from leafcore.classifiers.calibration import Tally, tally
from leafcore.classifiers.front import Front, ViewKey, view_key
from leafcore.classifiers.learner import Candidate, Examples
from leafcore.predictors import Novelty, Pipeline, Points, Predictor, Projection, chunks, softmax
from leafcore.recipes import Training

RANKED = 3
_NOVELTY_SHRINKAGE = 0.3
_LIKENESS_AXES = 16


@dataclass(frozen=True)
class Rows:
    """What is known of the feature matrix's rows, as integers from 0: class, specimen group and fold."""

    labels: Array
    groups: Array
    folds: Array
    seed: int


@dataclass(frozen=True)
class Split:
    """Row indices to fit on and to score, and the outer fold whose choice each scored row may inform."""

    train: Array
    test: Array
    informs: Array


@dataclass(frozen=True)
class Fold:
    """A split after its front. `classes` are those it can predict; `labels` are the scored rows'."""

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
    """`tallies` by candidate and outer fold informed; `predictions` for those given a temperature."""

    tallies: dict[tuple[Candidate, int], Tally]
    predictions: dict[Candidate, Predictions]


@dataclass(frozen=True)
class Fitted:
    """`likeness` projects to the space in which similar specimens are close."""

    pipeline: Pipeline
    novelty: Novelty
    likeness: Projection


def prepare_fold(
    features: Array, rows: Rows, split: Split, training: Training, entrants: Sequence[Candidate], novel: bool
) -> Fold:
    front = Front(
        features[split.train], rows.labels[split.train], rows.groups[split.train], training, rows.seed
    )
    held = front.squashed(features[split.test])
    views = {}
    for key in {view_key(entrant.learner, training) for entrant in entrants}:
        projection, examples = front.view(key)
        views[key] = examples, Points(projection.apply(held))
    novelty = front.discriminant.novelty(_NOVELTY_SHRINKAGE).score(held) if novel else np.empty(0)
    return Fold(views, front.classes, rows.labels[split.test], split.informs, novelty)


def novelty_of(fold: Fold) -> Array:
    return fold.novelty


def run_trial(
    fold: Fold, training: Training, entrants: Sequence[Candidate], temperatures: Mapping[Candidate, float]
) -> Trial:
    trial = Trial({}, {})
    column = np.searchsorted(fold.classes, fold.labels).clip(max=len(fold.classes) - 1)
    # A class with no training row counts as a mistake, but says nothing about settings.
    known = fold.classes[column] == fold.labels
    for entrant in entrants:
        examples, held = fold.views[view_key(entrant.learner, training)]
        scores = _scores(entrant.learner.fit(examples), held, len(examples.labels))
        for informed in np.unique(fold.informs).tolist():
            part = known & (fold.informs == informed)
            trial.tallies[entrant, informed] = tally(scores[part], column[part])
        if entrant in temperatures:
            shares = softmax(scores / np.float32(temperatures[entrant]))
            order = np.argsort(-scores, axis=1, kind="stable")[:, :RANKED]
            padding = (0, 0), (0, RANKED - order.shape[1])
            trial.predictions[entrant] = Predictions(
                np.pad(fold.classes[order], padding, constant_values=-1),
                np.pad(np.take_along_axis(shares, order, axis=1), padding),
                shares[np.arange(len(shares)), column] * known,
            )
    return trial


def fit_final(
    features: Array, rows: Rows, training: Training, winner: Candidate, temperature: float
) -> Fitted:
    front = Front(features, rows.labels, rows.groups, training, rows.seed)
    projection, examples = front.view(view_key(winner.learner, training))
    return Fitted(
        Pipeline(front.squash, projection, winner.learner.fit(examples), temperature),
        front.discriminant.novelty(_NOVELTY_SHRINKAGE),
        front.discriminant.projection(_NOVELTY_SHRINKAGE, _LIKENESS_AXES),
    )


def _scores(predictor: Predictor, held: Points, training_rows: int) -> Array:
    parts = chunks(len(held.values), min(training_rows, 20_000))
    if len(parts) == 1:
        return predictor.scores(held)
    return np.concatenate([predictor.scores(Points(held.values[part])) for part in parts])
