"""Refits the winner on the cluster, and describes the model."""

import platform
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from typing import Any

import pyarrow as pa

from leafcore.model.determinations import Rankings, ranks_of, summarise
from leafcore.model.files import model_files
from leafcore.model.trained import Model
from leafcore.recipes import Recipe
from leafcore.training.choice import CrossValidation
from leafcore.training.evaluation import accuracy_by_specimens, evaluate
from leafcore.training.jobs import Results
from leafcore.training.precision import MIN_PRECISION
from leafcore.training.refit import fit_weights
from leafflow_tasks.labels.classes import Selection
from leafflow_tasks.store.rankings import as_column
from leafflow_tasks.train.training_set import TrainingSet

_LIBRARIES = (
    "leafflow",
    "numpy",
    "scikit-learn",
    "skops",
    "numba",
    "opencv-python-headless",
    "pillow",
    "openvino",
    "faiss-cpu",
)


@dataclass(frozen=True)
class Trained:
    """A model that is ready to publish. `manifest` has a row per training image."""

    card: dict[str, Any]
    manifest: pa.Table
    files: dict[str, bytes]


def refit(data: TrainingSet, recipe: Recipe, selection: Selection, validated: CrossValidation) -> Trained:
    """Fit the winner on every row, and make its card and its manifest."""
    fitted = fit_weights(validated, data.images["source"], recipe.spans)
    [written] = validated.study.executor.run("Checking the model", [partial(_files, fitted, recipe)])
    predictions, winner = validated.predictions, validated.winner
    metrics = evaluate(data.rows.labels, predictions.ranked, predictions.probabilities[:, 0], data.species)
    rankings = Rankings(predictions.ranked, predictions.probabilities)
    ranks = ranks_of(data.species, selection.rank, data.families)
    metrics["determinations"] = summarise(ranks, rankings, data.rows.labels, MIN_PRECISION)
    metrics["by_specimens"] = accuracy_by_specimens(data.rows, predictions.ranked)
    card = {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "classifier": winner.name,
        "settings": winner.classifier.model_dump(),
        "images": len(data.images),
        "specimens": int(data.rows.groups.max()) + 1,
        "folds": int(data.rows.folds.max()) + 1,
        "metrics": metrics,
        "candidates": [{"classifier": score.name, **asdict(score)} for score in validated.scores],
        "economies": validated.approximations,
        "descriptors": fitted["shares"],
        "left_out": data.left_out,
        "species": data.species,
        "families": data.families,
        "selection": asdict(selection),
        "data_digest": data.digest,
        "recipe": recipe.document,
        "fingerprint": recipe.fingerprint,
        "libraries": {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}},
    }
    for candidate in card["candidates"]:
        del candidate["name"]
    return Trained(card, _manifest(data, validated), dict(written))


def _files(fitted: Results, recipe: Recipe) -> dict[str, Any]:
    return model_files(Model(recipe, [], fitted["weights"], {}))


def _manifest(data: TrainingSet, validated: CrossValidation) -> pa.Table:
    species, predictions = pa.array(data.species), validated.predictions
    ranked = [species.take(pa.array(column, mask=column < 0)) for column in predictions.ranked.T[:3]]
    columns = {
        "group": data.rows.groups,
        "fold": data.rows.folds,
        **dict(zip(("predicted", "second", "third"), ranked, strict=True)),
        "confidence": predictions.probabilities[:, 0],
        "top": as_column(Rankings(predictions.ranked, predictions.probabilities), data.species),
        "label_probability": predictions.own,
        "familiarity": pa.array(validated.familiarity, from_pandas=True),
    }
    return pa.table({**{name: data.images[name] for name in data.images.column_names}, **columns})
