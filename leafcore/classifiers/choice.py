"""Nested cross-validation: tune every candidate, choose one, and score the choice on rows that had no say.

A model fitted without folds i and j is scored on j to choose for i, and on i to choose for j. Five folds
thus need ten inner fits where the textbook needs twenty.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Protocol

import numpy as np

from leafcore.arrays import Array
from leafcore.classifiers import CLASSIFIERS
from leafcore.classifiers.calibration import Tally
from leafcore.classifiers.learner import Candidate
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
from leafcore.sampling import assign_folds, stratified_sample

FOLDS = 5
_MAX_EXHAUSTIVE_ROWS = 10_000
_MAX_EXHAUSTIVE_CELLS = 1_000_000
_TUNING_ROWS = 20_000
# A quarter of what one confident mistake adds. Where none errs, the lowest loss marks only the boldest.
_TIE = 0.5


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
    """`predictions` and `novelty` are out of fold, each fold with the candidate that the others chose."""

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
    if _is_large(rows):
        splits = _inner_splits(rows)
    else:
        splits = [split for split in _outer_splits(rows) if _can_fit(split, rows)]
    if not splits:
        return field[0], 1.0
    trials = [_submit(executor, features, rows, split, training, field, {})[1] for split in splits]
    tallies = _pool(trial for of_split in trials for trial in of_split)
    winner = _best(tallies)
    return winner, tallies[winner].temperature


def cross_validate(
    features: Any, rows: Rows, training: Training, field: Sequence[Candidate], executor: Executor
) -> Verdict:
    """`features` is the matrix, or the executor's handle on it."""
    splits, inner_splits = _outer_splits(rows), _inner_splits(rows)
    informed = {fold for split in inner_splits for fold in np.unique(split.informs).tolist()}
    if not all(_can_fit(split, rows) for split in splits) or len(informed) < len(splits):
        raise TrainingError(
            "too few independent specimens to cross-validate: a fold leaves fewer than two species to learn "
            "from; add specimens, or hold out by a column with more values"
        )
    submitted = [_submit(executor, features, rows, split, training, field, {})[1] for split in inner_splits]
    inner = executor.gather([trial for of_split in submitted for trial in of_split], "Tuning")

    tuning = [_pool(inner, fold) for fold in range(len(splits))]
    handles, novelty = [], []
    for split, tallies in zip(splits, tuning, strict=True):
        tuned = _survivors(tallies) if _is_large(rows) else _tuned(tallies)
        temperatures = {entrant: tallies[entrant].temperature for entrant in tuned}
        entrants = tuned if _is_large(rows) else field
        fold, trials = _submit(executor, features, rows, split, training, entrants, temperatures)
        handles += trials
        novelty.append(executor.submit(novelty_of, fold))
    del fold
    results = executor.gather(handles + novelty, "Cross-validating")
    outer: list[Trial] = results[: len(handles)]

    predicted: list[dict[Candidate, Predictions]] = [{} for _ in splits]
    for trial in outer:
        predicted[next(iter(trial.tallies))[1]] |= trial.predictions
    chosen = [of_fold[_best(tallies)] for of_fold, tallies in zip(predicted, tuning, strict=True)]
    order = np.argsort(np.concatenate([split.test for split in splits]))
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
        np.concatenate(results[len(handles) :])[order],
        sorted(standings, key=lambda it: (it.name != winner.name, it.stopped_early, it.loss)),
        _economies(rows, field),
    )


def _submit(
    executor: Executor,
    features: Any,
    rows: Rows,
    split: Split,
    training: Training,
    entrants: Sequence[Candidate],
    temperatures: Mapping[Candidate, float],
) -> tuple[Any, list[Any]]:
    fold = executor.submit(prepare_fold, features, rows, split, training, tuple(entrants), bool(temperatures))
    return fold, [
        executor.submit(run_trial, fold, training, tuple(settings), temperatures)
        for settings in _by_name(entrants).values()
    ]


def _is_large(rows: Rows) -> bool:
    count = len(rows.labels)
    return bool(count > _MAX_EXHAUSTIVE_ROWS or count * (rows.labels.max() + 1) > _MAX_EXHAUSTIVE_CELLS)


def _split(rows: Rows, available: Array, scored: Array, informs: Array) -> Split:
    # Folds made from a user's column can cut through a group, so its other rows are not fitted on.
    train = available & ~np.isin(rows.groups, rows.groups[scored])
    return Split(np.flatnonzero(train), np.flatnonzero(scored), informs[scored])


def _can_fit(split: Split, rows: Rows) -> bool:
    return len(np.unique(rows.labels[split.train])) > 1 and len(split.test) > 0


def _outer_splits(rows: Rows) -> list[Split]:
    folds = rows.folds
    return [_split(rows, folds != fold, folds == fold, folds) for fold in range(folds.max() + 1)]


def _inner_splits(rows: Rows) -> list[Split]:
    folds, count = rows.folds, int(rows.folds.max()) + 1
    pairs = list(combinations(range(count), 2)) if count > 2 else []
    sampled = np.ones(len(folds), bool)
    if _is_large(rows):
        pairs = [(fold, (fold + 1) % count) for fold in range(0, count, 2)] if pairs else []
        sampled[:] = False
        sampled[stratified_sample(rows.labels, max(_TUNING_ROWS, 10 * rows.labels.max()), rows.seed)] = True
    splits = []
    for first, second in pairs:
        scored = (folds == first) | (folds == second)
        splits.append(_split(rows, sampled & ~scored, sampled & scored, first + second - folds))
    splits = [split for split in splits if _can_fit(split, rows)]

    # A fold that no pair can serve, as when there are only two, has its training rows divided afresh.
    served = {fold for split in splits for fold in np.unique(split.informs).tolist()}
    for fold in sorted(set(range(count)) - served):
        others, thirds = sampled & (folds != fold), np.full(len(folds), -1)
        thirds[others] = assign_folds(rows.labels[others], rows.groups[others], 3, rows.seed)
        informs = np.full(len(folds), fold)
        splits += [_split(rows, others & (thirds != third), thirds == third, informs) for third in range(3)]
    return [split for split in splits if _can_fit(split, rows)]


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
    if _is_large(rows):
        notes.append("settings are tuned on a stratified sample, and classifiers far behind there stop early")
    return list(dict.fromkeys(notes))
