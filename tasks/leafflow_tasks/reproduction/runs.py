"""One run of one setup: the unit of work that a Dask worker carries out."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax
from sklearn.metrics import precision_recall_fscore_support, roc_curve

from leafcore.arrays import Array
from leafcore.classifiers.ann import Perceptron, cross_entropy
from leafcore.classifiers.base import Classifier, Examples
from leafcore.classifiers.predictors import Network, Points, Predictor
from leafcore.recipes import Recipe
from leafcore.recipes.candidates import list_candidates
from leafcore.recipes.schema import Training
from leafcore.sampling import assign_folds
from leafcore.training.choice import choose
from leafcore.training.preprocessing import fit_preprocessing
from leafcore.training.splits import Rows
from leafflow_tasks.reproduction.experiments import NamedClassifier, Setup
from leafflow_tasks.reproduction.splits import Division

type _Part = tuple[Array, Array]  # Points and their labels.
_TUNING_FOLDS = 3
FALSE_ALARMS = np.concatenate([[0], np.geomspace(1e-3, 1, 100)])


@dataclass(frozen=True)
class Outcome:
    """A classifier's test. `measures` has accuracy in percent; `truth` and `predicted` are species numbers.

    `detections` is (species, FALSE_ALARMS): the true positive rates of each species against the rest.
    `losses` is (epochs, 3): a network's cross-entropy on training, validation and test images.
    Both are empty unless curves were asked for.
    """

    measures: dict[str, float]
    truth: Array
    predicted: Array
    detections: Array
    losses: Array


def run_setup(
    features: Array,
    rows: Rows,
    division: Division,
    recipe: Recipe,
    setup: Setup,
    classifiers: Sequence[NamedClassifier],
    curves: bool,
) -> dict[NamedClassifier, Outcome]:
    """The classifiers share the scaling and the selection, and each one's seconds include them."""
    started = time.thread_time()
    chosen = features[:, [name.startswith(setup.columns) for name in recipe.columns]]
    training = recipe.training.model_copy(update={"selector": setup.selector, "keep": setup.keep})
    learned, labels, groups = chosen[division.train], rows.labels[division.train], rows.groups[division.train]
    projection = fit_preprocessing(learned, labels, training, rows.seed).scaling
    examples = Examples.sorted(projection.apply(learned), labels, groups, rows.seed)
    validation, test = (
        (projection.apply(chosen[part]), rows.labels[part]) for part in (division.validation, division.test)
    )
    tuning = Rows(labels, groups, assign_folds(labels, groups, _TUNING_FOLDS, rows.seed), rows.seed)
    shared = time.thread_time() - started

    outcomes = {}
    for named in classifiers:
        started = time.thread_time()
        classifier = _tuned(named, learned, tuning, training)
        if isinstance(classifier, Perceptron):
            fit = _fit_network(classifier, examples, validation, test if curves else None)
        else:
            fit = _Fit(classifier.fit(examples), {}, np.empty((0, 3)))
        scores, truth = log_softmax(fit.predictor.scores(Points(test[0])).astype(float), axis=1), test[1]
        measures = {"seconds": shared + time.thread_time() - started, **fit.measures}
        predicted = scores.argmax(axis=1)
        detections = _detections(scores, truth) if curves else np.empty((0, len(FALSE_ALARMS)))
        outcomes[named] = Outcome(
            measures | _scored(predicted, truth), truth, predicted, detections, fit.losses
        )
    return outcomes


class _Fit(NamedTuple):
    predictor: Predictor
    measures: dict[str, float]
    losses: Array


def _tuned(named: NamedClassifier, features: Array, rows: Rows, training: Training) -> Classifier:
    candidates = [
        candidate
        for candidate in list_candidates(training, [named.classifier])
        if getattr(candidate.classifier, "kernel", None) == named.kernel
    ]
    return (
        candidates[0] if len(candidates) == 1 else choose(features, rows, training, candidates)[0]
    ).classifier


def _fit_network(
    classifier: Perceptron, examples: Examples, validation: _Part, watched: _Part | None
) -> _Fit:
    """Only `validation` decides when to stop. With rows to be `watched`, every epoch's losses are kept."""
    training = examples.points.values, examples.labels
    parts = [training, validation, watched] if watched else []
    losses = []

    def epochs() -> Iterator[Network]:
        for network in classifier.train(examples, np.ones(len(examples.labels), bool)):
            losses.append([cross_entropy(network, *part) if len(part[1]) else np.nan for part in parts])
            yield network

    best = classifier.stop_early(epochs(), *validation)
    measures = {"epochs": len(losses), "training_loss": cross_entropy(best, *training)}
    if len(validation[1]):
        measures["validation_loss"] = cross_entropy(best, *validation)
    return _Fit(best, measures, np.reshape(losses, (-1, 3)))


def _scored(predicted: Array, truth: Array) -> dict[str, float]:
    precision, recall, f1, _ = precision_recall_fscore_support(
        truth, predicted, average="macro", zero_division=0
    )
    accuracy = 100 * float((predicted == truth).mean())
    return {"accuracy": accuracy, "precision": precision, "recall": recall, "f1": f1}


def _detections(scores: Array, truth: Array) -> Array:
    detections = []
    for label, column in enumerate(scores.T):
        false, true, _ = roc_curve(truth == label, column, drop_intermediate=False)
        detections.append(true[np.searchsorted(false, FALSE_ALARMS, side="right") - 1])
    return np.array(detections, np.float32)
