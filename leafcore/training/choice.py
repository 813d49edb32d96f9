"""Nested cross-validation: tune every candidate, choose one, and score the choice on rows that had no say."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from leafcore.arrays import Array
from leafcore.classifiers import CLASSIFIERS
from leafcore.classifiers.predictors import Tails
from leafcore.errors import TrainingError
from leafcore.recipes.candidates import Candidate
from leafcore.recipes.schema import Training
from leafcore.training.calibration import Losses
from leafcore.training.precision import RANKED
from leafcore.training.splits import Rows, Split, can_fit, inner_splits, is_large, outer_splits
from leafcore.training.strangers import fit_tails
from leafcore.training.trials import Predictions, Trial, novelty_of, prepare_fold, run_trial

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
class ClassifierScore:
    """A classifier's nested result. One that stopped early has the accuracy of its tuning trials only."""

    name: str
    settings: dict[str, Any]
    accuracy: float
    fold_accuracies: list[float]
    loss: float
    stopped_early: bool


@dataclass(frozen=True)
class CrossValidation:
    """`predictions` are out of fold, each fold with the candidate that the others chose.

    `novelty` is out of fold too, but lowered to the level expected of a model that is fitted on every row.
    """

    winner: Candidate
    temperature: float
    predictions: Predictions
    tails: Tails
    novelty: Array
    scores: list[ClassifierScore]
    approximations: list[str]

    @property
    def familiarity(self) -> Array:
        """For each row, the share of rows that looked stranger out of fold."""
        shares: Array = 1 - self.novelty.argsort().argsort() / np.float32(len(self.novelty))
        return shares


def choose(
    features: Array, rows: Rows, training: Training, candidates: Sequence[Candidate]
) -> tuple[Candidate, float]:
    """The best candidate and its temperature by plain cross-validation, for when no score is reported."""
    executor = InProcess()
    if is_large(rows):
        splits = inner_splits(rows)
    else:
        splits = [split for split in outer_splits(rows) if can_fit(split, rows)]
    if not splits:
        return candidates[0], 1.0
    trials = [
        _submit(executor, features, rows, split, training, candidates, {}, False)[1] for split in splits
    ]
    losses = _pool(trial for of_split in trials for trial in of_split)
    winner = _best(losses)
    return winner, losses[winner].temperature


def cross_validate(
    features: Any, rows: Rows, training: Training, candidates: Sequence[Candidate], executor: Executor
) -> CrossValidation:
    """`features` is the matrix, or the executor's handle on it."""
    splits, tuning_splits = outer_splits(rows), inner_splits(rows)
    informed = {fold for split in tuning_splits for fold in np.unique(split.informs).tolist()}
    if not all(can_fit(split, rows) for split in splits) or len(informed) < len(splits):
        raise TrainingError(
            "too few independent specimens to cross-validate: a fold leaves fewer than two species to learn "
            "from; add specimens, or hold out by a column with more values"
        )
    plans: list[_Plan] = [(split, candidates, {}) for split in tuning_splits]
    inner, inner_novelty = _run_stage(executor, features, rows, training, plans, "Tuning")

    tuning = [_pool(inner, fold) for fold in range(len(splits))]
    plans = []
    for split, losses in zip(splits, tuning, strict=True):
        tuned = _survivors(losses) if is_large(rows) else _tuned(losses)
        temperatures = {candidate: losses[candidate].temperature for candidate in tuned}
        plans.append((split, tuned if is_large(rows) else candidates, temperatures))
    outer, novelty = _run_stage(executor, features, rows, training, plans, "Cross-validating")

    predicted: list[dict[Candidate, Predictions]] = [{} for _ in splits]
    for trial in outer:
        predicted[next(iter(trial.losses))[1]] |= trial.predictions
    chosen = [of_fold[_best(losses)] for of_fold, losses in zip(predicted, tuning, strict=True)]
    order = np.argsort(np.concatenate([split.test for split in splits]))
    outer_novelty = novelty[order]
    step = inner_novelty.mean(axis=0) - outer_novelty.mean(axis=0)
    measures = outer_novelty - _gain_of_refit(step, tuning_splits, splits)
    tails = fit_tails(measures, int(rows.labels.max()) + 1)
    final = _pool(outer)
    winner = _best(final)
    scores = _classifier_scores(rows, splits, predicted, final, _pool(inner))
    return CrossValidation(
        winner,
        final[winner].temperature,
        Predictions(
            np.concatenate([part.ranked for part in chosen]).reshape(-1, RANKED)[order],
            np.concatenate([part.probabilities for part in chosen])[order],
            np.concatenate([part.own for part in chosen])[order],
        ),
        tails,
        tails.score(measures),
        sorted(scores, key=lambda it: (it.name != winner.name, it.stopped_early, it.loss)),
        _approximations(rows, candidates),
    )


def _gain_of_refit(step: Array, inner: Sequence[Split], outer: Sequence[Split]) -> Array:
    """Novelty falls as 1 / rows. Extend its `step` from the inner fits to the outer on to all rows."""
    fewer, more = (np.mean([len(split.train) for split in splits]) for splits in (inner, outer))
    everything = sum(len(split.test) for split in outer)
    ahead = (1 / more - 1 / everything) / max(1 / fewer - 1 / more, 0.25 / everything)
    gain: Array = step.clip(0) * ahead
    return gain


def _run_stage(
    executor: Executor, features: Any, rows: Rows, training: Training, plans: Sequence[_Plan], stage: str
) -> tuple[list[Trial], Array]:
    """Every trial of the plans, and the novelty of their scored rows end to end."""
    handles, novelty = [], []
    for split, candidates, temperatures in plans:
        fold, trials = _submit(executor, features, rows, split, training, candidates, temperatures)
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
    candidates: Sequence[Candidate],
    temperatures: Mapping[Candidate, float],
    novel: bool = True,
) -> tuple[Any, list[Any]]:
    fold = executor.submit(prepare_fold, features, rows, split, training, tuple(candidates), novel)
    return fold, [
        executor.submit(run_trial, fold, training, tuple(settings), temperatures)
        for settings in _by_name(candidates).values()
    ]


def _pool(trials: Iterable[Trial], fold: int | None = None) -> dict[Candidate, Losses]:
    pooled: dict[Candidate, Losses] = {}
    for trial in trials:
        for (candidate, informed), summed in trial.losses.items():
            if fold in (None, informed):
                pooled[candidate] = pooled[candidate] + summed if candidate in pooled else summed
    return pooled


def _best(losses: Mapping[Candidate, Losses]) -> Candidate:
    """The lowest loss among those tried on the most rows. Near ties go by the order of CLASSIFIERS."""
    rows = max(summed.rows for summed in losses.values())
    briers = {candidate: summed.loss for candidate, summed in losses.items() if summed.rows == rows}
    allowed = min(briers.values()) + _TIE / max(1, rows)
    tied = [candidate for candidate, loss in briers.items() if loss <= allowed]
    return min(tied, key=lambda candidate: (list(CLASSIFIERS).index(candidate.name), briers[candidate]))


def _by_name(candidates: Iterable[Candidate]) -> dict[str, list[Candidate]]:
    named: dict[str, list[Candidate]] = {}
    for candidate in candidates:
        named.setdefault(candidate.name, []).append(candidate)
    return named


def _tuned(losses: Mapping[Candidate, Losses]) -> list[Candidate]:
    """The best setting of each classifier."""
    return [_best({setting: losses[setting] for setting in of_name}) for of_name in _by_name(losses).values()]


def _survivors(losses: Mapping[Candidate, Losses]) -> list[Candidate]:
    """Those of `_tuned` within a fifth more mistakes than the leader, and two standard deviations."""
    leader = losses[_best(losses)]
    mistakes = leader.rows - leader.correct
    allowed = 1.2 * mistakes + 2 * np.sqrt(mistakes + 1)
    return [candidate for candidate in _tuned(losses) if leader.rows - losses[candidate].correct <= allowed]


def _classifier_scores(
    rows: Rows,
    splits: Sequence[Split],
    predicted: Sequence[Mapping[Candidate, Predictions]],
    final: Mapping[Candidate, Losses],
    tuning: Mapping[Candidate, Losses],
) -> list[ClassifierScore]:
    scores = []
    for name in _by_name(tuning):
        hits = [
            predictions.ranked[:, 0] == rows.labels[split.test]
            for split, of_fold in zip(splits, predicted, strict=True)
            for candidate, predictions in of_fold.items()
            if candidate.name == name
        ]
        stopped = len(hits) < len(splits)
        losses = {key: summed for key, summed in (tuning if stopped else final).items() if key.name == name}
        best = _best(losses)
        accuracy = losses[best].correct / losses[best].rows if stopped else np.concatenate(hits).mean()
        by_fold = [] if stopped else [float(part.mean()) for part in hits]
        scores.append(
            ClassifierScore(
                name, best.classifier.model_dump(), float(accuracy), by_fold, losses[best].loss, stopped
            )
        )
    return scores


def _approximations(rows: Rows, candidates: Sequence[Candidate]) -> list[str]:
    size = len(rows.labels), int(rows.labels.max()) + 1
    notes = [
        f"{candidate.name} {note}"
        for candidate in candidates
        if (note := candidate.classifier.approximation(*size))
    ]
    if is_large(rows):
        notes.append("settings are tuned on a stratified sample, and classifiers far behind there stop early")
    return list(dict.fromkeys(notes))
