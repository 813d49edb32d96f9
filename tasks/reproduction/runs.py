"""One run of one setup: the unit of work that a Dask worker carries out."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax
from sklearn.metrics import precision_recall_fscore_support, roc_curve

from leafcore.arrays import Array
from leafcore.classifiers.ann import Perceptron, cross_entropy
from leafcore.classifiers.choice import choose
from leafcore.classifiers.front import Front
from leafcore.classifiers.learner import Examples, Learner, candidates
from leafcore.classifiers.trials import Rows
from leafcore.predictors import Network, Points, Predictor
from leafcore.recipes import Recipe, Training
from leafcore.sampling import assign_folds
from tasks.reproduction.experiments import Entrant, Setup
from tasks.reproduction.splits import Division

_TUNING_FOLDS = 3
FALSE_ALARMS = np.concatenate([[0], np.geomspace(1e-3, 1, 100)])


@dataclass(frozen=True)
class Outcome:
    """An entrant's test. `measures` has accuracy in percent; `truth` and `predicted` are species numbers.

    `detections` is (species, FALSE_ALARMS): the true positive rates of each species against the rest.
    `losses` is (epochs, 3): a network's cross-entropy on training, validation and test images.
    """

    measures: dict[str, float]
    truth: Array
    predicted: Array
    detections: Array
    losses: Array


def run_setup(
    features: Array, rows: Rows, division: Division, recipe: Recipe, setup: Setup, entrants: Sequence[Entrant]
) -> dict[Entrant, Outcome]:
    """The entrants share the scaling and the selection, and each one's seconds include them."""
    started = time.thread_time()
    chosen = features[:, [name.startswith(setup.columns) for name in recipe.columns]]
    training = recipe.training.model_copy(update={"selector": setup.selector, "keep": setup.keep})
    learned, labels, groups = chosen[division.train], rows.labels[division.train], rows.groups[division.train]
    projection, examples = Front(learned, labels, groups, training, rows.seed).view(None)
    validation, test = (
        (projection.apply(chosen[part]), rows.labels[part]) for part in (division.validation, division.test)
    )
    tuning = Rows(labels, groups, assign_folds(labels, groups, _TUNING_FOLDS, rows.seed), rows.seed)
    shared = time.thread_time() - started

    outcomes = {}
    for entrant in entrants:
        started = time.thread_time()
        predictor, losses = _fit(_tuned(entrant, learned, tuning, training), examples, validation, test)
        scores = log_softmax(predictor.scores(Points(test[0])).astype(float), axis=1)
        outcomes[entrant] = _outcome(scores, test[1], losses, shared + time.thread_time() - started)
    return outcomes


def _tuned(entrant: Entrant, features: Array, rows: Rows, training: Training) -> Learner:
    field = [
        candidate
        for candidate in candidates(training, [entrant.classifier])
        if getattr(candidate.learner, "kernel", None) == entrant.kernel
    ]
    return (field[0] if len(field) == 1 else choose(features, rows, training, field)[0]).learner


def _fit(
    learner: Learner, examples: Examples, validation: tuple[Array, Array], test: tuple[Array, Array]
) -> tuple[Predictor, Array]:
    if not isinstance(learner, Perceptron):
        return learner.fit(examples), np.empty((0, 3))
    parts = (examples.points.values, examples.labels), validation, test
    losses = []

    def watched() -> Iterator[Network]:
        for network in learner.train(examples, np.ones(len(examples.labels), bool)):
            losses.append([cross_entropy(network, *part) if len(part[1]) else np.nan for part in parts])
            yield network

    return learner.stop_early(watched(), *validation), np.array(losses)


def _outcome(scores: Array, truth: Array, losses: Array, seconds: float) -> Outcome:
    predicted = scores.argmax(axis=1)
    precision, recall, f1, _ = precision_recall_fscore_support(
        truth, predicted, average="macro", zero_division=0
    )
    accuracy = 100 * float((predicted == truth).mean())
    measures = {"accuracy": accuracy, "precision": precision, "recall": recall, "f1": f1, "seconds": seconds}
    if np.isfinite(losses[:, 1]).any():
        training_loss, validation_loss, _ = losses[losses[:, 1].argmin()]
        measures |= {
            "training_loss": training_loss,
            "validation_loss": validation_loss,
            "epochs": len(losses),
        }
    detections = []
    for label, column in enumerate(scores.T):
        false, true, _ = roc_curve(truth == label, column, drop_intermediate=False)
        detections.append(true[np.searchsorted(false, FALSE_ALARMS, side="right") - 1])
    return Outcome(measures, truth, predicted, np.array(detections, np.float32), losses)
