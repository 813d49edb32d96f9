"""k nearest neighbours by Euclidean distance."""

from typing import Any, ClassVar

from pydantic import Field

from leafcore.classifiers.base import Classifier, Examples
from leafcore.classifiers.indexed import NEAREST, IndexedNeighbours
from leafcore.classifiers.predictors import Neighbours
from leafcore.point_index import PointIndex

_MAX_EXACT_POINTS = 20_000


class Memorising(Classifier):
    """A classifier whose model is the training points themselves."""

    def approximation(self, rows: int, classes: int) -> str | None:
        if rows <= _MAX_EXACT_POINTS:
            return None
        return f"looks at the {NEAREST} nearest images that an approximate index (Faiss) finds"

    def index(self, examples: Examples) -> PointIndex | None:
        """None if the points are few enough to compare with them all."""
        if len(examples.labels) > _MAX_EXACT_POINTS and "index" not in examples.shared:
            examples.shared["index"] = PointIndex.of(examples.points.values, examples.seed)
        return examples.shared.get("index")


class NearestNeighbours(Memorising):
    grid: ClassVar[dict[str, list[Any]]] = {"k": [1, 3, 5, 9]}

    k: int = Field(5, ge=1)

    def fit(self, examples: Examples) -> Neighbours | IndexedNeighbours:
        k = min(self.k, len(examples.labels))
        if index := self.index(examples):
            return IndexedNeighbours(index, examples.labels, k)
        return Neighbours(examples.points.values, examples.labels, k)
