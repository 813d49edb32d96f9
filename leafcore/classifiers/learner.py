"""What a candidate classifier is, and how a recipe's grids become a list of them."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from pkgutil import resolve_name
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from leafcore.arrays import Array
from leafcore.classifiers import CLASSIFIERS
from leafcore.errors import RecipeError, suggest
from leafcore.predictors import Points, Predictor
from leafcore.recipes import Training, validate


@dataclass(frozen=True, eq=False)
class Examples:
    """Training rows as a learner sees them: scaled, selected and projected, and sorted by label.

    `labels` runs from 0 to `classes` - 1 with none missing. Rows of one group are one specimen.
    A learner may leave work in `shared` for its other settings.
    """

    points: Points
    labels: Array
    groups: Array
    seed: int
    shared: dict[object, Any] = field(default_factory=dict)

    @property
    def classes(self) -> int:
        return int(self.labels[-1]) + 1


class Learner(BaseModel):
    """One classifier with one value for each of its settings.

    `grid` holds the values tuned over unless the recipe gives others. `shrinkage` and `spread_axes` set the
    discriminant projection in front, if the recipe has one.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    grid: ClassVar[dict[str, list[Any]]] = {}
    always_projected: ClassVar[bool] = False

    shrinkage: float = Field(0.3, gt=0, le=1)
    spread_axes: int = Field(0, ge=0)

    @abstractmethod
    def fit(self, examples: Examples) -> Predictor: ...

    def economy(self, rows: int, classes: int) -> str | None:
        """The shortcut that `fit` takes on this much data, in words for the report."""
        return None


@dataclass(frozen=True)
class Candidate:
    name: str
    learner: Learner


def candidates(training: Training, names: Sequence[str] = ()) -> list[Candidate]:
    """Every setting of the named classifiers, or of the recipe's if none is named."""
    names = list(dict.fromkeys(names or training.classifiers))
    for name in [*names, *training.grids]:
        if name not in CLASSIFIERS:
            key = "training.grids: " if name in training.grids else ""
            key = "training.classifiers: " if name in training.classifiers else key
            raise RecipeError(f"{key}there is no classifier {name!r}; {suggest(name, CLASSIFIERS)}")
    return [Candidate(name, learner) for name in names for learner in _settings(name, training)]


def _settings(name: str, training: Training) -> list[Learner]:
    kind: type[Learner] = resolve_name(CLASSIFIERS[name])
    grid = {
        key: values if isinstance(values, list) else [values]
        for key, values in (kind.grid | training.grids.get(name, {})).items()
    }
    if empty := [key for key, values in grid.items() if not values]:
        raise RecipeError(f"training.grids.{name}.{empty[0]}: give at least one value")
    tables = (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
    return list(dict.fromkeys(validate(kind, table, f"training.grids.{name}.") for table in tables))
