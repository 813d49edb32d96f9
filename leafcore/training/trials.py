"""Trials: each classifier's settings are fitted on a split's training rows, and scored on its others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import Any

import numpy as np

from leafcore.arrays import Array
from leafcore.classifiers.base import Examples, Summand
from leafcore.classifiers.predictors import Points, Predictor, chunks
from leafcore.progress import tracked
from leafcore.recipes.candidates import Candidate, by_name
from leafcore.recipes.schema import Training
from leafcore.training.calibration import Losses, sum_losses
from leafcore.training.gathering import Gathered, Wanted, gather, projector
from leafcore.training.jobs import Job, Results
from leafcore.training.partitions import Partition, lanes
from leafcore.training.preprocessing import View, view_of
from leafcore.training.strangers import EXAMPLE_VIEW, example_rows, strangeness_of
from leafcore.training.study import Prepared, Study

# Settings that are scored together share their distances, but are all in memory.
_SCORED_TOGETHER = 4


@dataclass(frozen=True)
class Plan:
    """Candidates to fit on a split's `learnt` rows and score on its `scored` ones. One may be `kept`.

    Both are ascending. With `all_rows`, classifiers that learn from means or sums take every training row.
    """

    prepared: Prepared
    candidates: Sequence[Candidate]
    learnt: Array
    scored: Array
    kept: Candidate | None = None
    all_rows: bool = False

    @property
    def is_sample(self) -> bool:
        return len(self.learnt) < len(self.prepared.split.train)

    @property
    def means_serve(self) -> bool:
        return self.all_rows or not self.is_sample

    def views(self, training: Training) -> list[View | None]:
        """Those in which the learnt rows are needed."""
        classifiers = (candidate.classifier for candidate in self.candidates)
        needy = (it for it in classifiers if not (it.learns_from_means and self.means_serve))
        return list(dict.fromkeys(view_of(it, training) for it in needy))


@dataclass(frozen=True)
class Tried:
    """`losses` by candidate and outer fold informed, and the (scored, 2) measures of `novelty`.

    `kept` has the `predictor` of the plan's kept candidate. `strangers` are the examples for novelty.
    """

    losses: dict[tuple[Candidate, int], Losses]
    kept: Results
    novelty: Array
    strangers: Gathered


@dataclass(frozen=True)
class _Trial:
    """What a job needs of one plan. `labels` and `groups` are the learnt rows'; `truth` the scored rows'."""

    fitted: Results
    training: Training
    seed: int
    points: dict[View | None, Gathered]
    labels: Array
    groups: Array
    held: Gathered
    truth: Array
    informs: Array
    means_serve: bool

    def examples(self, candidate: Candidate) -> Examples:
        view = view_of(candidate.classifier, self.training)
        if candidate.classifier.learns_from_means and self.means_serve:
            means = self.fitted[f"means in {view}"]
            return Examples(Points(means), np.arange(len(means)), np.arange(len(means)), self.seed)
        return Examples.sorted(self.points[view].load(), self.labels, self.groups, self.seed)


def run_plans(study: Study, plans: Sequence[Plan], stage: str, novel: bool) -> list[Tried]:
    """Without `novel`, the measures of novelty are empty."""
    gathered = gather(study, f"{stage}: projecting", dict(_wanted(study, plans, novel)))
    trials = [_trial(study, plan, gathered, number) for number, plan in enumerate(plans)]
    summed = _sum_over_all_rows(study, plans, trials, stage)
    jobs: dict[tuple[int, str | None], Job] = {}
    for number, (plan, trial) in enumerate(zip(plans, trials, strict=True)):
        for name, settings in by_name(plan.candidates).items():
            sums = {candidate: summed.get((number, candidate)) for candidate in settings}
            jobs[number, name] = partial(_run_trial, trial, sums, plan.kept)
    for number, trial in enumerate(trials):
        if novel and len(trial.truth):
            jobs[number, None] = partial(_novelty, trial.fitted, gathered[number, "strangers"], trial.held)
    found = dict(zip(jobs, study.executor.run(stage, list(jobs.values())), strict=True))
    return [
        Tried(
            dict(pair for name in by_name(plan.candidates) for pair in found[number, name]["losses"].items()),
            found[number, plan.kept.name] if plan.kept else {},
            found[number, None]["novelty"] if (number, None) in found else np.empty((0, 2)),
            gathered[number, "strangers"],
        )
        for number, plan in enumerate(plans)
    ]


def _wanted(study: Study, plans: Sequence[Plan], novel: bool) -> Iterator[tuple[Any, Wanted]]:
    for number, plan in enumerate(plans):
        split, fitted = plan.prepared.split, plan.prepared.fitted
        strangers = example_rows(study.rows, split.train) if novel else split.train[:0]
        yield (number, "strangers"), Wanted(strangers, fitted, str(EXAMPLE_VIEW))
        yield (number, "held"), Wanted(plan.scored, fitted)
        for view in plan.views(study.training):
            yield (number, view), Wanted(plan.learnt, fitted, str(view))


def _trial(study: Study, plan: Plan, gathered: dict[Any, Gathered], number: int) -> _Trial:
    rows, split = study.rows, plan.prepared.split
    return _Trial(
        plan.prepared.fitted,
        study.training,
        rows.seed,
        {view: gathered[number, view] for view in plan.views(study.training)},
        rows.labels[plan.learnt],
        rows.groups[plan.learnt],
        gathered[number, "held"],
        rows.labels[plan.scored],
        split.informs[split.test.searchsorted(plan.scored)],
        plan.means_serve,
    )


def _sum_over_all_rows(
    study: Study, plans: Sequence[Plan], trials: Sequence[_Trial], stage: str
) -> dict[tuple[int, Candidate], list[Results]]:
    """By plan and candidate: the results that have its `summand`, and then those with its `sums`."""
    labels = study.rows.labels
    fits = [
        (number, candidate)
        for number, plan in enumerate(plans)
        for candidate in plan.candidates
        if plan.all_rows and plan.is_sample and candidate.classifier.learns_from_sums
    ]
    if not fits:
        return {}
    counts = [np.unique(labels[plan.prepared.split.train], return_counts=True)[1] for plan in plans]
    begun = study.executor.run(
        f"{stage}: choosing landmarks",
        [partial(_begin_sums, trials[number], candidate, counts[number]) for number, candidate in fits],
    )
    jobs, all_lanes = [], lanes(study.partitions, study.rows.classes)
    for (number, candidate), summand in zip(fits, begun, strict=True):
        prepared, view = plans[number].prepared, view_of(candidate.classifier, study.training)
        learnt = np.full(len(labels), -1)
        learnt[prepared.split.train] = np.unique(labels[prepared.split.train], return_inverse=True)[1]
        seen = prepared.fitted, str(view)
        for lane in all_lanes:
            jobs.append(partial(_sum_lane, summand, *seen, [(part, learnt[part.rows]) for part in lane]))
    sums = batched(study.executor.run(f"{stage}: summing", jobs), len(all_lanes), strict=True)
    return {fit: [summand, *own] for fit, summand, own in zip(fits, begun, sums, strict=True)}


def _begin_sums(trial: _Trial, candidate: Candidate, counts: Array) -> dict[str, Any]:
    return {"summand": candidate.classifier.summand(trial.examples(candidate), counts)}


def _sum_lane(
    begun: Results, fitted: Results, view: str, parts: Sequence[tuple[Partition, Array]]
) -> dict[str, Any]:
    """A row whose label is -1 is left out."""
    summand: Summand = begun["summand"]
    see = projector(fitted, view)
    pieces = (
        (see(features), labels[positions])
        for partition, labels in tracked(parts)
        for positions, features in partition.read(labels >= 0)
    )
    return {"sums": summand.sums(pieces)}


def _solve(begun: Results, *summed: Results) -> Predictor:
    summand: Summand = begun["summand"]
    totals = summed[0]["sums"]
    for results in summed[1:]:
        totals = [total + more for total, more in zip(totals, results["sums"], strict=True)]
    return summand.solve(totals)


def _run_trial(
    trial: _Trial, candidates: dict[Candidate, list[Results] | None], kept: Candidate | None
) -> dict[str, Any]:
    """`candidates` are settings of one classifier, each with its sums if it has any."""
    by_view: dict[View | None, list[Candidate]] = {}
    for candidate in candidates:
        by_view.setdefault(view_of(candidate.classifier, trial.training), []).append(candidate)
    results: dict[str, Any] = {"losses": {}}
    for view, settings in tracked(list(by_view.items())):
        examples = trial.examples(settings[0])
        held = trial.fitted[str(view)].apply(trial.held.load()) if len(trial.truth) else None
        for some in tracked(list(batched(settings, _SCORED_TOGETHER, strict=False))):
            predictors = {
                candidate: _solve(*sums)
                if (sums := candidates[candidate])
                else candidate.classifier.fit(examples)
                for candidate in tracked(some)
            }
            if held is not None:
                results["losses"] |= _score(trial, predictors, held, len(examples.labels))
            if kept in predictors:
                results["predictor"] = predictors[kept]
            del predictors
    return results


def _score(
    trial: _Trial, predictors: dict[Candidate, Predictor], held: Array, examples: int
) -> dict[tuple[Candidate, int], Losses]:
    classes = trial.fitted["classes"]
    column = classes.searchsorted(trial.truth).clip(max=len(classes) - 1)
    # A class with no training row counts as a mistake, but says nothing about settings.
    known = classes[column] == trial.truth
    losses: dict[tuple[Candidate, int], Losses] = {}
    for rows in chunks(len(held), max(len(classes), min(examples, 20_000))):
        points = Points(held[rows])
        for candidate, predictor in predictors.items():
            scores = predictor.scores(points)
            for informed in np.unique(trial.informs[rows]).tolist():
                part, key = known[rows] & (trial.informs[rows] == informed), (candidate, informed)
                summed = sum_losses(scores[part], column[rows][part])
                losses[key] = losses[key] + summed if key in losses else summed
    return losses


def _novelty(fitted: Results, strangers: Gathered, held: Gathered) -> dict[str, Any]:
    return {"novelty": strangeness_of(fitted, strangers.load()).measures(held.load())}
