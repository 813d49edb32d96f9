"""A recipe's classifiers and grids as the list of candidates to try."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from pkgutil import resolve_name

from leafcore.classifiers import CLASSIFIERS
from leafcore.classifiers.base import Classifier
from leafcore.errors import RecipeError, suggest
from leafcore.recipes.schema import Training, validate


@dataclass(frozen=True)
class Candidate:
    name: str
    classifier: Classifier


def list_candidates(training: Training, names: Sequence[str] = ()) -> list[Candidate]:
    """Every setting of the named classifiers, or of the recipe's if none is named.

    >>> [candidate.classifier.k for candidate in list_candidates(Training(), ["knn"])]
    [1, 3, 5, 9]
    """
    names = list(dict.fromkeys(names or training.classifiers))
    for name in [*names, *training.grids]:
        if name not in CLASSIFIERS:
            key = "training.grids: " if name in training.grids else ""
            key = "training.classifiers: " if name in training.classifiers else key
            raise RecipeError(f"{key}there is no classifier {name!r}; {suggest(name, CLASSIFIERS)}")
    return [Candidate(name, classifier) for name in names for classifier in _settings(name, training)]


def by_name(candidates: Iterable[Candidate]) -> dict[str, list[Candidate]]:
    """The settings of each classifier."""
    named: dict[str, list[Candidate]] = {}
    for candidate in candidates:
        named.setdefault(candidate.name, []).append(candidate)
    return named


def _settings(name: str, training: Training) -> list[Classifier]:
    kind: type[Classifier] = resolve_name(CLASSIFIERS[name])
    grid = {
        key: values if isinstance(values, list) else [values]
        for key, values in (kind.grid | training.grids.get(name, {})).items()
    }
    if empty := [key for key, values in grid.items() if not values]:
        raise RecipeError(f"training.grids.{name}.{empty[0]}: give at least one value")
    tables = (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
    return list(dict.fromkeys(validate(kind, table, f"training.grids.{name}.") for table in tables))
