"""What a paper's experiments consist of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from leafcore.arrays import Array
from leafcore.images.decoding import Picture
from leafcore.recipes import Recipe, load_recipe, parse_recipe
from leafflow_tasks.reproduction.splits import Protocol


@dataclass(frozen=True)
class Setup:
    """What a table's row gives its classifiers. `columns` are the beginnings of feature names."""

    columns: tuple[str, ...]
    protocol: Protocol
    selector: str | None = None
    keep: int = 1000


@dataclass(frozen=True)
class NamedClassifier:
    """One of the recipe's classifiers; for an SVM, with one of its kernels."""

    label: str
    classifier: str
    kernel: str | None = None


@dataclass(frozen=True)
class Experiment:
    """Every classifier on every row. `key` and the rows' labels find the published figures."""

    key: str
    title: str
    heading: str
    rows: Mapping[str, Setup]
    classifiers: tuple[NamedClassifier, ...]
    measures: tuple[str, ...] = ("accuracy", "deviation")


@dataclass(frozen=True)
class Publication:
    """`best` is the setup and classifier of the paper's main result, which `headline` must include.

    `changes` turn the recipe of the same `name` into the one that has all that the experiments compare.
    `dataset` is the one that all its tables cover, and `per_species` limits the images taken from any.
    `stages` pictures the preprocessing.
    """

    name: str
    citation: str
    protocol: str
    dataset: str
    experiments: tuple[Experiment, ...]
    headline: Experiment
    best: tuple[Setup, NamedClassifier]
    stages: Callable[[Picture, Recipe], dict[str, Array]]
    changes: Mapping[str, Any] = field(default_factory=dict)
    per_species: Mapping[str, int] = field(default_factory=dict)

    def recipe(self, **changes: Any) -> Recipe:
        document = load_recipe(self.name).document
        descriptors = document["descriptors"] | self.changes.get("descriptors", {})
        return parse_recipe({**document, **self.changes, "descriptors": descriptors, **changes})


def cumulative(steps: Mapping[str, tuple[str, ...]], protocol: Protocol) -> dict[str, Setup]:
    """Rows that each add their columns to those of the rows before."""
    rows: dict[str, Setup] = {}
    columns: tuple[str, ...] = ()
    for label, added in steps.items():
        columns += added
        rows[label] = Setup(columns, protocol)
    return rows
