"""What a candidate classifier is, and how a recipe's grids become a list of them."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from leafcore.arrays import Array
from leafcore.classifiers.predictors import Points, Predictor


@dataclass(frozen=True, eq=False)
class Examples:
    """Training rows as a classifier sees them: scaled, selected and projected, and sorted by label.

    `labels` runs from 0 to `classes` - 1 with none missing. Rows of one group are one specimen.
    Of a very large collection they are a stratified sample.
    A classifier may leave work in `shared` for its other settings.
    """

    points: Points
    labels: Array
    groups: Array
    seed: int
    shared: dict[object, Any] = field(default_factory=dict)

    @property
    def classes(self) -> int:
        return int(self.labels[-1]) + 1

    @classmethod
    def sorted(cls, points: Array, labels: Array, groups: Array, seed: int) -> Examples:
        """From rows in any order. Each label becomes its position among those that occur."""
        order = np.argsort(labels, kind="stable")
        return cls(
            Points(points[order]), np.unique(labels, return_inverse=True)[1][order], groups[order], seed
        )


class Summand(Protocol):
    """A fit that needs only sums over its rows, so that each worker can take a part of them."""

    def sums(self, pieces: Iterable[tuple[Array, Array]]) -> list[Array]:
        """Of pieces of points with their labels."""

    def solve(self, sums: list[Array]) -> Predictor: ...


class Classifier(BaseModel):
    """One classifier with one value for each of its settings.

    `grid` holds the values tuned over unless the recipe gives others. `shrinkage` and `spread_axes` set the
    discriminant projection in front, if the recipe has one. One that `learns_from_means` always has that
    projection, and its examples are the class means.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    grid: ClassVar[dict[str, list[Any]]] = {}
    learns_from_means: ClassVar[bool] = False
    learns_from_sums: ClassVar[bool] = False

    shrinkage: float = Field(0.3, gt=0, le=1)
    spread_axes: int = Field(0, ge=0)

    @abstractmethod
    def fit(self, examples: Examples) -> Predictor: ...

    def summand(self, examples: Examples, counts: Array) -> Summand:
        """For one that `learns_from_sums`, where `examples` stand for rows with these class `counts`."""
        raise NotImplementedError

    def approximation(self, rows: int, classes: int) -> str | None:
        """The shortcut that `fit` takes on this much data, in words for the report."""
        return None
