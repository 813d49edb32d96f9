"""Nested cross-validation: tune every candidate, choose one, and score the choice on rows that had no say."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from leafcore.arrays import Array
from leafcore.classifiers import CLASSIFIERS
from leafcore.classifiers.predictors import Tails
from leafcore.errors import TrainingError
from leafcore.recipes.candidates import Candidate, by_name
from leafcore.recipes.schema import Training
from leafcore.training.calibration import Losses
from leafcore.training.jobs import Executor, InProcess
from leafcore.training.partitions import Partition, partitioned
from leafcore.training.predictions import Choice, Predictions, predict_out_of_fold
from leafcore.training.preprocessing import view_of
from leafcore.training.projections import prepare
from leafcore.training.shortcuts import shortcuts_taken
from leafcore.training.splits import (
    Rows,
    Split,
    can_fit,
    inner_splits,
    is_large,
    learnt_limit,
    learnt_rows,
    outer_splits,
    scored_rows,
    whole_split,
)
from leafcore.training.strangers import fit_tails
from leafcore.training.study import Prepared, Study
from leafcore.training.trials import Plan, Tried, run_plans

# A quarter of what one confident mistake adds. Where none errs, the lowest loss marks only the boldest.
_TIE = 0.5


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
    It is that of the `measured` rows. `whole` is ready for that last fit.
    """

    study: Study
    whole: Prepared
    winner: Candidate
    temperature: float
    predictions: Predictions
    tails: Tails
    novelty: Array
    measured: Array
    scores: list[ClassifierScore]
    approximations: list[str]

    @property
    def familiarity(self) -> Array:
        """For each row, the share of rows that looked stranger out of fold. NaN if it was not measured."""
        shares = np.full(len(self.predictions.own), np.nan)
        shares[self.measured] = 1 - self.novelty.argsort().argsort() / len(self.novelty)
        return shares


def choose(
    features: Array, rows: Rows, training: Training, candidates: Sequence[Candidate]
) -> tuple[Candidate, float]:
    """The best candidate and its temperature by plain cross-validation, for when no score is reported."""
    if is_large(rows):
        splits = inner_splits(rows)
    else:
        splits = [split for split in outer_splits(rows) if can_fit(split, rows)]
    if not splits:
        return candidates[0], 1.0
    study = Study(partitioned(features), rows, training, InProcess())
    prepared = prepare(study, splits, candidates, novel=False)
    losses = _pool(_tune(study, prepared, candidates, novel=False))
    [losses] = _confirm(study, prepared, {None: losses})
    winner = _best(losses)
    return winner, losses[winner].temperature


def cross_validate(
    features: Array | Sequence[Partition],
    rows: Rows,
    training: Training,
    candidates: Sequence[Candidate],
    executor: Executor,
) -> CrossValidation:
    splits, tuning_splits = outer_splits(rows), inner_splits(rows)
    informed = {fold for split in tuning_splits for fold in np.unique(split.informs).tolist()}
    if not all(can_fit(split, rows) for split in splits) or len(informed) < len(splits):
        raise TrainingError(
            "too few independent specimens to cross-validate: a fold leaves fewer than two species to learn "
            "from; add specimens, or hold out by a column with more values"
        )
    study = Study(partitioned(features), rows, training, executor)
    *prepared, whole = prepare(study, [*tuning_splits, *splits, whole_split(rows)], candidates, novel=True)
    for_tuning, folds = prepared[: len(tuning_splits)], prepared[len(tuning_splits) :]
    inner = _tune(study, for_tuning, candidates, novel=True)
    tuning = _confirm(study, for_tuning, {fold: _pool(inner, fold) for fold in range(len(splits))})

    plans = [
        Plan(
            fold,
            _survivors(losses) if is_large(rows) else candidates,
            learnt_rows(rows, fold.split, training),
            scored_rows(rows, fold.split),
            kept=_best(losses),
            all_rows=True,
        )
        for fold, losses in zip(folds, tuning, strict=True)
    ]
    outer = run_plans(study, plans, "Cross-validating", novel=True)
    choices = [_choice(study, *of_fold) for of_fold in zip(plans, outer, tuning, strict=True)]
    predictions = predict_out_of_fold(study, choices)

    inner_novelty, novelty = (np.concatenate([it.novelty for it in stage]) for stage in (inner, outer))
    step = inner_novelty.mean(axis=0) - novelty.mean(axis=0)
    measures = novelty - _gain_of_refit(step, tuning_splits, splits)
    tails = fit_tails(measures, rows.classes)
    final = _pool(outer)
    winner = _best(final)
    scores = _classifier_scores(plans, outer, tuning, _pool(inner))
    return CrossValidation(
        study,
        whole,
        winner,
        final[winner].temperature,
        predictions,
        tails,
        tails.score(measures),
        np.concatenate([plan.scored for plan in plans]),
        sorted(scores, key=lambda it: (it.name != winner.name, it.stopped_early, it.loss)),
        shortcuts_taken(rows, training, candidates),
    )


def _tune(
    study: Study, splits: Sequence[Prepared], candidates: Sequence[Candidate], novel: bool
) -> list[Tried]:
    rows, training = study.rows, study.training
    plans = [
        Plan(it, candidates, learnt_rows(rows, it.split, training, tuning=True), scored_rows(rows, it.split))
        for it in splits
    ]
    return run_plans(study, plans, "Tuning", novel)


def _confirm(
    study: Study, splits: Sequence[Prepared], tuning: Mapping[int | None, dict[Candidate, Losses]]
) -> list[dict[Candidate, Losses]]:
    """For each fold that `tuning` informs: if it took samples, its survivors' losses at full size.

    Some classifiers gain more than others from more rows, and all need other temperatures.
    """
    rows, training = study.rows, study.training
    if all(len(it.split.train) <= learnt_limit(rows.classes, training, tuning=True) for it in splits):
        return list(tuning.values())
    survivors = {fold: _worth_confirming(losses) for fold, losses in tuning.items()}
    plans = []
    for it in splits:
        informed = [fold for fold in tuning if fold is None or fold in it.split.informs]
        candidates = list(dict.fromkeys(candidate for fold in informed for candidate in survivors[fold]))
        learnt, scored = learnt_rows(rows, it.split, training), scored_rows(rows, it.split)
        plans.append(Plan(it, candidates, learnt, scored, all_rows=True))
    tried = run_plans(study, plans, "Confirming", novel=False)
    return [{it: _pool(tried, fold)[it] for it in own} for fold, own in survivors.items()]


def _choice(study: Study, plan: Plan, tried: Tried, tuning: Mapping[Candidate, Losses]) -> Choice:
    chosen = _best(tuning)
    projection = str(view_of(chosen.classifier, study.training))
    return Choice(plan.prepared.fitted, projection, tried.kept, tuning[chosen].temperature)


def _gain_of_refit(step: Array, inner: Sequence[Split], outer: Sequence[Split]) -> Array:
    """Novelty falls as 1 / rows. Extend its `step` from the inner fits to the outer on to all rows."""
    fewer, more = (np.mean([len(split.train) for split in splits]) for splits in (inner, outer))
    everything = sum(len(split.test) for split in outer)
    ahead = (1 / more - 1 / everything) / max(1 / fewer - 1 / more, 0.25 / everything)
    gain: Array = step.clip(0) * ahead
    return gain


def _pool(trials: Iterable[Tried], fold: int | None = None) -> dict[Candidate, Losses]:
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


def _tuned(losses: Mapping[Candidate, Losses]) -> list[Candidate]:
    """The best setting of each classifier."""
    return [_best({setting: losses[setting] for setting in of_name}) for of_name in by_name(losses).values()]


def _survivors(losses: Mapping[Candidate, Losses]) -> list[Candidate]:
    """Those of `_tuned` within a fifth more mistakes than the leader, and two standard deviations."""
    leader = losses[_best(losses)]
    mistakes = leader.rows - leader.correct
    allowed = 1.2 * mistakes + 2 * np.sqrt(mistakes + 1)
    near = [candidate for candidate in _tuned(losses) if leader.rows - losses[candidate].correct <= allowed]
    return list(dict.fromkeys([*near, _best(losses)]))


def _worth_confirming(losses: Mapping[Candidate, Losses]) -> list[Candidate]:
    """The survivors. One that learns from means costs so little at full size that it keeps every setting."""
    settings = by_name(losses)
    kept = (settings[it.name] if it.classifier.learns_from_means else [it] for it in _survivors(losses))
    return [candidate for own in kept for candidate in own]


def _classifier_scores(
    plans: Sequence[Plan],
    outer: Sequence[Tried],
    tuning_by_fold: Sequence[Mapping[Candidate, Losses]],
    tuning: Mapping[Candidate, Losses],
) -> list[ClassifierScore]:
    """In each fold, a classifier has the settings that the other folds chose for it."""
    hits: dict[str, list[int]] = {name: [] for name in by_name(tuning)}
    for tried, chose in zip(outer, tuning_by_fold, strict=True):
        losses = _pool([tried])
        for candidate in set(_tuned(chose)) & set(losses):
            hits[candidate.name].append(losses[candidate].correct)
    scores, sizes = [], [len(plan.scored) for plan in plans]
    for name, own in hits.items():
        stopped = len(own) < len(plans)
        losses = {
            key: summed for key, summed in (tuning if stopped else _pool(outer)).items() if key.name == name
        }
        best = _best(losses)
        accuracy = losses[best].correct / losses[best].rows if stopped else sum(own) / sum(sizes)
        by_fold = [] if stopped else np.divide(own, sizes).tolist()
        scores.append(
            ClassifierScore(name, best.classifier.model_dump(), accuracy, by_fold, losses[best].loss, stopped)
        )
    return scores
