"""Every row's answer from the classifier that was chosen, tuned and fitted without its fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from leafcore.arrays import Array
from leafcore.classifiers.predictors import Points, Predictor, chunks
from leafcore.training.gathering import Wanted, read_wanted
from leafcore.training.jobs import Results
from leafcore.training.partitions import Partition
from leafcore.training.precision import RANKED
from leafcore.training.study import Study

# Smaller powers give subnormal numbers, which are slow.
_LOWEST_POWER = -80


@dataclass(frozen=True)
class Predictions:
    """Per row: the (n, RANKED) likeliest classes, their probabilities, and that of the true class."""

    ranked: Array
    probabilities: Array
    own: Array

    @classmethod
    def blank(cls, rows: int) -> Predictions:
        shape = rows, RANKED
        return cls(np.full(shape, -1, np.int32), np.zeros(shape, np.float32), np.zeros(rows, np.float32))

    def put(self, rows: Array, given: Predictions) -> None:
        for name, values in vars(given).items():
            getattr(self, name)[rows] = values


@dataclass(frozen=True)
class Choice:
    """A fold's classifier: the `predictor` in `kept`, behind that `projection` of what was `fitted`."""

    fitted: Results
    projection: str
    kept: Results
    temperature: float


def predict_out_of_fold(study: Study, choices: Sequence[Choice]) -> Predictions:
    """`choices` has one for each fold."""
    rows, partitions = study.rows, study.partitions
    jobs = [partial(_predict, it, rows.labels[it.rows], rows.folds[it.rows], choices) for it in partitions]
    predictions = Predictions.blank(len(rows.labels))
    for partition, results in zip(partitions, study.executor.run("Predicting", jobs), strict=True):
        predictions.put(partition.rows, results["predictions"])
    return predictions


def _predict(partition: Partition, labels: Array, folds: Array, choices: Sequence[Choice]) -> dict[str, Any]:
    wanted = {
        fold: Wanted(folds == fold, choices[fold].fitted, choices[fold].projection)
        for fold in np.unique(folds).tolist()
    }
    predictions = Predictions.blank(len(labels))
    for fold, positions, points in read_wanted(partition, wanted):
        choice = choices[fold]
        predictor: Predictor = choice.kept["predictor"]
        classes = choice.fitted["classes"]
        for part in chunks(len(points), 20_000):
            scores = predictor.scores(Points(points[part])) / np.float32(choice.temperature)
            predictions.put(positions[part], _ranked(scores, classes, labels[positions[part]]))
    return {"predictions": predictions}


def _ranked(scores: Array, classes: Array, labels: Array) -> Predictions:
    """`scores` has a column for each of `classes`, and is overwritten."""
    rows, predictions = np.arange(len(scores)), Predictions.blank(len(scores))
    scores -= scores.max(axis=1, keepdims=True)
    weights = np.maximum(scores, _LOWEST_POWER)
    totals = np.exp(weights, out=weights).sum(axis=1)
    column = classes.searchsorted(labels).clip(max=len(classes) - 1)
    predictions.own[:] = weights[rows, column] / totals * (classes[column] == labels)
    # Among thousands of classes this is many times quicker than sorting.
    for place in range(min(RANKED, len(classes))):
        best = scores.argmax(axis=1)
        predictions.ranked[:, place] = classes[best]
        predictions.probabilities[:, place] = weights[rows, best] / totals
        scores[rows, best] = -np.inf
    return predictions
