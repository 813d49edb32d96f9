"""What a candidate classifier is, and how a recipe's grids become a list of them."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from leafcore.arrays import Array
from leafcore.classifiers.predictors import Points, Predictor


@dataclass(frozen=True, eq=False)
class Examples:
    """Training rows as a classifier sees them: scaled, selected and projected, and sorted by label.

    `labels` runs from 0 to `classes` - 1 with none missing. Rows of one group are one specimen.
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


class Classifier(BaseModel):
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

    def approximation(self, rows: int, classes: int) -> str | None:
        """The shortcut that `fit` takes on this much data, in words for the report."""
        return None
