"""k nearest neighbours by Euclidean distance."""

from typing import Any, ClassVar

from pydantic import Field

from leafcore.arrays import Array
from leafcore.classifiers.base import Classifier, Examples
from leafcore.classifiers.predictors import Neighbours
from leafcore.sampling import stratified_sample

_MAX_POINTS = 20_000


class Memorising(Classifier):
    """A classifier whose model is the training points themselves."""

    def approximation(self, rows: int, classes: int) -> str | None:
        return f"keeps a stratified sample of {_MAX_POINTS:,} images" if rows > _MAX_POINTS else None

    def remembered(self, examples: Examples) -> tuple[Array, Array]:
        if len(examples.labels) <= _MAX_POINTS:
            return examples.points.values, examples.labels
        kept = stratified_sample(examples.labels, max(_MAX_POINTS, examples.classes), examples.seed)
        return examples.points.values[kept], examples.labels[kept]


class NearestNeighbours(Memorising):
    grid: ClassVar[dict[str, list[Any]]] = {"k": [1, 3, 5, 9]}

    k: int = Field(5, ge=1)

    def fit(self, examples: Examples) -> Neighbours:
        points, labels = self.remembered(examples)
        return Neighbours(points, labels, min(self.k, len(labels)))
