"""Nested cross-validation: tune every candidate, choose one, and score the choice on rows that had no say."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from leafcore.arrays import Array
from leafcore.classifiers import CLASSIFIERS
from leafcore.classifiers.calibration import Tally
from leafcore.classifiers.learner import Candidate
from leafcore.classifiers.splits import can_fit, inner_splits, is_large, outer_splits
from leafcore.classifiers.trials import (
    RANKED,
    Predictions,
    Rows,
    Split,
    Trial,
    novelty_of,
    prepare_fold,
    run_trial,
)
from leafcore.errors import TrainingError
from leafcore.recipes import Training

FOLDS = 5
# A quarter of what one confident mistake adds. Where none errs, the lowest loss marks only the boldest.
_TIE = 0.5
# A split, the candidates to fit on it, and the temperatures of those whose predictions are wanted.
type _Plan = tuple[Split, Sequence[Candidate], Mapping[Candidate, float]]


class Executor(Protocol):
    """Runs work here or on a cluster. An argument may be what an earlier `submit` returned."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any: ...

    def gather(self, submitted: Sequence[Any], stage: str) -> list[Any]: ...


class InProcess:
    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)

    def gather(self, submitted: Sequence[Any], stage: str) -> list[Any]:
        return list(submitted)


@dataclass(frozen=True)
class Standing:
    """A classifier's nested result. One that stopped early has the accuracy of its tuning trials only."""

    name: str
    settings: dict[str, Any]
    accuracy: float
    fold_accuracies: list[float]
    loss: float
    stopped_early: bool


@dataclass(frozen=True)
class Verdict:
    """`predictions` are out of fold, each fold with the candidate that the others chose.

    `novelty` is out of fold too, but lowered to the level expected of a model that is fitted on every row.
    """

    winner: Candidate
    temperature: float
    predictions: Predictions
    novelty: Array
    standings: list[Standing]
    economies: list[str]


def choose(
    features: Array, rows: Rows, training: Training, field: Sequence[Candidate]
) -> tuple[Candidate, float]:
    """The best candidate and its temperature by plain cross-validation, for when no score is reported."""
    executor = InProcess()
    if is_large(rows):
        splits = inner_splits(rows)
    else:
        splits = [split for split in outer_splits(rows) if can_fit(split, rows)]
    if not splits:
        return field[0], 1.0
    trials = [_submit(executor, features, rows, split, training, field, {}, False)[1] for split in splits]
    tallies = _pool(trial for of_split in trials for trial in of_split)
    winner = _best(tallies)
    return winner, tallies[winner].temperature


def cross_validate(
    features: Any, rows: Rows, training: Training, field: Sequence[Candidate], executor: Executor
) -> Verdict:
    """`features` is the matrix, or the executor's handle on it."""
    splits, tuning_splits = outer_splits(rows), inner_splits(rows)
    informed = {fold for split in tuning_splits for fold in np.unique(split.informs).tolist()}
    if not all(can_fit(split, rows) for split in splits) or len(informed) < len(splits):
        raise TrainingError(
            "too few independent specimens to cross-validate: a fold leaves fewer than two species to learn "
            "from; add specimens, or hold out by a column with more values"
        )
    plans: list[_Plan] = [(split, field, {}) for split in tuning_splits]
    inner, inner_novelty = _run_stage(executor, features, rows, training, plans, "Tuning")

    tuning = [_pool(inner, fold) for fold in range(len(splits))]
    plans = []
    for split, tallies in zip(splits, tuning, strict=True):
        tuned = _survivors(tallies) if is_large(rows) else _tuned(tallies)
        temperatures = {entrant: tallies[entrant].temperature for entrant in tuned}
        plans.append((split, tuned if is_large(rows) else field, temperatures))
    outer, novelty = _run_stage(executor, features, rows, training, plans, "Cross-validating")

    predicted: list[dict[Candidate, Predictions]] = [{} for _ in splits]
    for trial in outer:
        predicted[next(iter(trial.tallies))[1]] |= trial.predictions
    chosen = [of_fold[_best(tallies)] for of_fold, tallies in zip(predicted, tuning, strict=True)]
    order = np.argsort(np.concatenate([split.test for split in splits]))
    outer_novelty = novelty[order]
    gain = _gain_of_refit(inner_novelty.mean() - outer_novelty.mean(), tuning_splits, splits)
    final = _pool(outer)
    winner = _best(final)
    standings = _standings(rows, splits, predicted, final, _pool(inner))
    return Verdict(
        winner,
        final[winner].temperature,
        Predictions(
            np.concatenate([part.ranked for part in chosen]).reshape(-1, RANKED)[order],
            np.concatenate([part.probabilities for part in chosen])[order],
            np.concatenate([part.own for part in chosen])[order],
        ),
        outer_novelty - gain,
        sorted(standings, key=lambda it: (it.name != winner.name, it.stopped_early, it.loss)),
        _economies(rows, field),
    )


def _gain_of_refit(step: float, inner: Sequence[Split], outer: Sequence[Split]) -> float:
    """Novelty falls as 1 / rows. Extend its `step` from the inner fits to the outer on to all rows."""
    fewer, more = (np.mean([len(split.train) for split in splits]) for splits in (inner, outer))
    everything = sum(len(split.test) for split in outer)
    return float(max(step, 0) * (1 / more - 1 / everything) / max(1 / fewer - 1 / more, 0.25 / everything))


def _run_stage(
    executor: Executor, features: Any, rows: Rows, training: Training, plans: Sequence[_Plan], stage: str
) -> tuple[list[Trial], Array]:
    """Every trial of the plans, and the novelty of their scored rows end to end."""
    handles, novelty = [], []
    for split, entrants, temperatures in plans:
        fold, trials = _submit(executor, features, rows, split, training, entrants, temperatures)
        handles += trials
        novelty.append(executor.submit(novelty_of, fold))
    del fold
    results = executor.gather(handles + novelty, stage)
    return results[: len(handles)], np.concatenate(results[len(handles) :])


def _submit(
    executor: Executor,
    features: Any,
    rows: Rows,
    split: Split,
    training: Training,
    entrants: Sequence[Candidate],
    temperatures: Mapping[Candidate, float],
    novel: bool = True,
) -> tuple[Any, list[Any]]:
    fold = executor.submit(prepare_fold, features, rows, split, training, tuple(entrants), novel)
    return fold, [
        executor.submit(run_trial, fold, training, tuple(settings), temperatures)
        for settings in _by_name(entrants).values()
    ]


def _pool(trials: Iterable[Trial], fold: int | None = None) -> dict[Candidate, Tally]:
    pooled: dict[Candidate, Tally] = {}
    for trial in trials:
        for (candidate, informed), tally in trial.tallies.items():
            if fold in (None, informed):
                pooled[candidate] = pooled[candidate] + tally if candidate in pooled else tally
    return pooled


def _best(tallies: Mapping[Candidate, Tally]) -> Candidate:
    """The lowest loss among those tried on the most rows. Near ties go by the order of CLASSIFIERS."""
    rows = max(tally.rows for tally in tallies.values())
    losses = {candidate: tally.loss for candidate, tally in tallies.items() if tally.rows == rows}
    allowed = min(losses.values()) + _TIE / max(1, rows)
    tied = [candidate for candidate, loss in losses.items() if loss <= allowed]
    return min(tied, key=lambda candidate: (list(CLASSIFIERS).index(candidate.name), losses[candidate]))


def _by_name(field: Iterable[Candidate]) -> dict[str, list[Candidate]]:
    named: dict[str, list[Candidate]] = {}
    for candidate in field:
        named.setdefault(candidate.name, []).append(candidate)
    return named


def _tuned(tallies: Mapping[Candidate, Tally]) -> list[Candidate]:
    """The best setting of each classifier."""
    return [
        _best({setting: tallies[setting] for setting in of_name}) for of_name in _by_name(tallies).values()
    ]


def _survivors(tallies: Mapping[Candidate, Tally]) -> list[Candidate]:
    """Those of `_tuned` within a fifth more mistakes than the leader, and two standard deviations."""
    leader = tallies[_best(tallies)]
    mistakes = leader.rows - leader.correct
    allowed = 1.2 * mistakes + 2 * np.sqrt(mistakes + 1)
    return [entrant for entrant in _tuned(tallies) if leader.rows - tallies[entrant].correct <= allowed]


def _standings(
    rows: Rows,
    splits: Sequence[Split],
    predicted: Sequence[Mapping[Candidate, Predictions]],
    final: Mapping[Candidate, Tally],
    tuning: Mapping[Candidate, Tally],
) -> list[Standing]:
    standings = []
    for name in _by_name(tuning):
        hits = [
            predictions.ranked[:, 0] == rows.labels[split.test]
            for split, of_fold in zip(splits, predicted, strict=True)
            for entrant, predictions in of_fold.items()
            if entrant.name == name
        ]
        stopped = len(hits) < len(splits)
        tallies = {key: tally for key, tally in (tuning if stopped else final).items() if key.name == name}
        best = _best(tallies)
        accuracy = tallies[best].correct / tallies[best].rows if stopped else np.concatenate(hits).mean()
        by_fold = [] if stopped else [float(part.mean()) for part in hits]
        standings.append(
            Standing(name, best.learner.model_dump(), float(accuracy), by_fold, tallies[best].loss, stopped)
        )
    return standings


def _economies(rows: Rows, field: Sequence[Candidate]) -> list[str]:
    size = len(rows.labels), int(rows.labels.max()) + 1
    notes = [f"{entrant.name} {note}" for entrant in field if (note := entrant.learner.economy(*size))]
    if is_large(rows):
        notes.append("settings are tuned on a stratified sample, and classifiers far behind there stop early")
    return list(dict.fromkeys(notes))
