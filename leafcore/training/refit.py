"""From a choice to the weights of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from leafcore.arrays import Array
from leafcore.classifiers.predictors import Gallery, Pipeline, Tails, Weights, squashed
from leafcore.recipes.candidates import Candidate
from leafcore.sampling import stratified_sample
from leafcore.training.choice import CrossValidation
from leafcore.training.gathering import Gathered, Wanted, gather
from leafcore.training.jobs import Results
from leafcore.training.preprocessing import view_of
from leafcore.training.splits import learnt_rows
from leafcore.training.strangers import strangeness_of
from leafcore.training.study import Prepared, Study
from leafcore.training.trials import Plan, run_plans

_GALLERY_ROWS = 30_000
_NOVELTY_LEVELS = 1000
_IMPORTANCE_ROWS = 5_000


@dataclass(frozen=True)
class Refit:
    """The winner as it was fitted on every row. Its parts lie where their jobs left them."""

    fitted: Results
    projection: str
    kept: Results
    temperature: float
    strangers: Gathered

    def pipeline(self) -> Pipeline:
        parts = self.fitted["squash"], self.fitted[self.projection], self.kept["predictor"]
        return Pipeline(*parts, self.temperature)


def refit(study: Study, whole: Prepared, winner: Candidate, temperature: float, novel: bool) -> Refit:
    split = whole.split
    plan = Plan(whole, [winner], learnt_rows(study.rows, split, study.training), split.test, winner, True)
    [tried] = run_plans(study, [plan], "Fitting the winner", novel)
    projection = str(view_of(winner.classifier, study.training))
    return Refit(whole.fitted, projection, tried.kept, temperature, tried.strangers)


def fit_weights(validated: CrossValidation, sources: Sequence[Any], spans: Mapping[str, slice]) -> Results:
    """The model's `weights`, and the `shares` of the descriptors that have those `spans` of columns.

    `sources` has each row's name, or what `str` makes it of.
    """
    study, labels, seed = validated.study, validated.study.rows.labels, validated.study.rows.seed
    final = refit(study, validated.whole, validated.winner, validated.temperature, novel=True)
    shown, weighed = (stratified_sample(labels, count, seed) for count in (_GALLERY_ROWS, _IMPORTANCE_ROWS))
    wanted = {"gallery": Wanted(shown, final.fitted, "likeness"), "sample": Wanted(weighed)}
    gathered = gather(study, "Choosing examples", wanted)
    names = np.frombuffer("\0".join(str(sources[row]) for row in shown).encode(), np.uint8)
    novelty = validated.novelty
    levels = np.quantile(novelty, np.linspace(0, 1, min(len(novelty), _NOVELTY_LEVELS)))
    job = partial(_assemble, final, gathered, labels[shown], names, validated.tails, levels, spans)
    return study.executor.run("Assembling the model", [job])[0]


def _assemble(
    final: Refit,
    gathered: Mapping[str, Gathered],
    labels: Array,
    names: Array,
    tails: Tails,
    levels: Array,
    spans: Mapping[str, slice],
) -> dict[str, Any]:
    strangeness = replace(strangeness_of(final.fitted, final.strangers.load()), tails=tails)
    gallery = Gallery(final.fitted["likeness"], gathered["gallery"].load(), labels, names)
    weights = Weights(final.pipeline(), strangeness, levels, gallery)
    return {"weights": weights, "shares": _shares(weights.pipeline, gathered["sample"].load(), spans)}


def _shares(pipeline: Pipeline, features: Array, spans: Mapping[str, slice]) -> dict[str, float]:
    """Each descriptor's share of the variance of the points that the classifier sees. The shares sum to 1."""
    projection, sample = pipeline.projection, squashed(features, pipeline.squash)
    sample = sample - sample.mean(axis=0)
    points = projection.apply(sample)
    points -= points.mean(axis=0)
    # The projection is linear, so a column's part in each point adds up exactly.
    pulls = points @ projection.weights.T if projection.weights.ndim == 2 else points * projection.weights
    by_column = np.zeros(features.shape[1])
    by_column[projection.columns] = (sample[:, projection.columns] * pulls).sum(axis=0)
    return {key: float(by_column[span].sum() / (by_column.sum() or 1)) for key, span in spans.items()}
