"""A random forest of Gini trees, grown on bootstrap samples until their leaves are pure.

scikit-learn's trees visit every class at every threshold, which makes them most of the cost of training on a
hundred species. These keep a running sum of squared counts instead, and sort by 256 quantile bins.
"""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from leafcore.arrays import Array, compiled
from leafcore.classifiers.base import Classifier, Examples
from leafcore.classifiers.predictors import Forest
from leafcore.classifiers.sums import class_means
from leafcore.progress import tracked

_MAX_TREE_ROWS = 10_000
_BINS = 256
# Among more classes, most columns tell little at any one split, and Gini peels off one class at a time.
_FEW_CLASSES, _COLUMNS_FOR_MANY, _LEAST_SIDE_FOR_MANY = 250, 48, 0.1


class RandomForest(Classifier):
    """Each split looks at the square root, or the logarithm, of the number of `columns`."""

    grid: ClassVar[dict[str, list[Any]]] = {"columns": ["sqrt", "log2"]}

    trees: int = Field(100, ge=1)
    columns: Literal["sqrt", "log2"] = "sqrt"
    shrinkage: float = Field(0.7, gt=0, le=1)

    def approximation(self, rows: int, classes: int) -> str | None:
        notes = [f"grows each tree on {_tree_rows(classes):,} images"] if rows > _tree_rows(classes) else []
        if classes > _FEW_CLASSES:
            notes.append(f"splits on the {_COLUMNS_FOR_MANY} most telling columns")
        return " and ".join(notes) or None

    def fit(self, examples: Examples) -> Forest:
        labels, random = examples.labels.astype(np.int64), np.random.default_rng(examples.seed)
        points, many = examples.points.values, examples.classes > _FEW_CLASSES
        kept = _most_telling(points, labels) if many else np.arange(points.shape[1])
        bins, edges = _binned(points[:, kept])
        tried = max(1, int(np.sqrt(len(bins)) if self.columns == "sqrt" else np.log2(len(bins))))
        trees, roots = [], [0]
        for _ in tracked(range(self.trees)):
            drawn = random.integers(len(labels), size=min(len(labels), _tree_rows(examples.classes)))
            weights = np.bincount(drawn, minlength=len(labels))
            nodes = _grow(
                bins, labels, weights, tried, int(random.integers(2**31)), _LEAST_SIDE_FOR_MANY * many
            )
            nodes[:, 3:5] += roots[-1]
            trees.append(nodes.astype(np.int32))
            roots.append(roots[-1] + len(nodes))
        column, below, above, left, right, label = (
            np.concatenate([tree[:, field] for tree in trees]) for field in range(6)
        )
        # Midway across the gap between the two sides.
        threshold = (edges[column, below] + edges[column, above - 1]) / 2
        children = np.column_stack([left, right])
        return Forest(
            np.array(roots[:-1]), kept.astype(np.int32)[column], threshold, children, label, examples.classes
        )


def _tree_rows(classes: int) -> int:
    return max(_MAX_TREE_ROWS, 2 * classes)


def _most_telling(points: Array, labels: Array) -> Array:
    """The columns that have most of their variance between the classes."""
    between = np.average(np.square(class_means(points, labels) - points.mean(axis=0)), 0, np.bincount(labels))
    return np.argsort(-between / (points.var(axis=0) + 1e-30))[:_COLUMNS_FOR_MANY]


def _binned(points: Array) -> tuple[Array, Array]:
    """(d, n) uint8 bins, and their upper edges. A value's bin is the number of edges below it."""
    ordered = np.sort(points.T, axis=1)
    last = np.unique(np.linspace(0, len(points) - 2, _BINS - 1).round().astype(int))
    edges = (ordered[:, last] + ordered[:, last + 1]) / 2
    return np.array([np.searchsorted(*pair) for pair in zip(edges, points.T, strict=True)], np.uint8), edges


@compiled
def _grow(bins: Array, labels: Array, weights: Array, tried: int, seed: int, least: float) -> Array:
    """A row per node: column, last bin on the left, first on the right, both children, commonest label.

    Each side of a split gets at `least` that share of its rows.
    """
    np.random.seed(seed)
    rows, columns = np.flatnonzero(weights), np.arange(len(bins))
    nodes, spans = np.zeros((2 * len(rows), 6), np.int64), np.zeros((2 * len(rows), 2), np.int64)
    totals, on_left = np.zeros(labels.max() + 1, np.int64), np.zeros(labels.max() + 1, np.int64)
    first, following = np.full(_BINS, -1), np.zeros(len(labels), np.int64)
    spans[0, 1], node, count = len(rows), 0, 1
    while node < count:
        here = rows[spans[node, 0] : spans[node, 1]]
        size, squares, commonest = 0, 0, labels[here[0]]
        for row in here:
            squares += weights[row] * (2 * totals[labels[row]] + weights[row])
            totals[labels[row]] += weights[row]
            size += weights[row]
            if totals[labels[row]] > totals[commonest]:
                commonest = labels[row]
        best, looked_at = 0.0, 0
        for turn in range(len(columns) if totals[commonest] < size else 0):
            other = np.random.randint(turn, len(columns))
            columns[turn], columns[other] = columns[other], columns[turn]
            values, lowest, highest = bins[columns[turn]], _BINS, 0
            for row in here:
                following[row], first[values[row]] = first[values[row]], row
                lowest, highest = min(lowest, values[row]), max(highest, values[row])
                on_left[labels[row]] = 0
            left_size, left_squares, right_squares, previous = 0, 0, squares, 0
            for value in range(lowest, highest + 1):
                row, first[value] = first[value], -1
                if row < 0:
                    continue
                purity = left_squares / left_size + right_squares / (size - left_size) if left_size else 0.0
                if purity > best and min(left_size, size - left_size) >= int(least * size):
                    best = purity
                    nodes[node, 0], nodes[node, 1], nodes[node, 2] = columns[turn], previous, value
                previous = value
                while row >= 0:
                    label, weight = labels[row], weights[row]
                    left_squares += weight * (2 * on_left[label] + weight)
                    right_squares -= weight * (2 * (totals[label] - on_left[label]) - weight)
                    on_left[label] += weight
                    left_size += weight
                    row = following[row]
            looked_at += highest > lowest
            if looked_at == tried:
                break
        middle = 0
        for at, row in enumerate(here):
            totals[labels[row]] = 0
            if best and bins[nodes[node, 0], row] <= nodes[node, 1]:
                here[at], here[middle] = here[middle], row
                middle += 1
        nodes[node, 3], nodes[node, 4], nodes[node, 5] = node, node, commonest
        if best:
            nodes[node, 3], nodes[node, 4] = count, count + 1
            spans[count, 0], spans[count + 1, 1] = spans[node, 0], spans[node, 1]
            spans[count, 1] = spans[count + 1, 0] = spans[node, 0] + middle
            count += 2
        node += 1
    return nodes[:count]
