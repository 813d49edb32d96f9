"""A random forest of Gini trees."""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier

from leafcore.classifiers.learner import Examples, Learner
from leafcore.predictors import Forest

# A tree's time and memory go with rows × classes.
_MAX_TREE_CELLS = 2_000_000
_MAX_TREE_ROWS = 10_000
_MAX_BEST_SPLIT_CLASSES = 200


class RandomForest(Learner):
    grid: ClassVar[dict[str, list[Any]]] = {"columns": ["sqrt", "log2"]}

    trees: int = Field(100, ge=1)
    columns: Literal["sqrt", "log2"] = "sqrt"

    def economy(self, rows: int, classes: int) -> str | None:
        drawn = _rows_per_tree(rows, classes)
        shortcuts = [f"grows each tree on {drawn:,} images"] * (drawn < rows)
        shortcuts += ["draws its thresholds at random"] * (classes > _MAX_BEST_SPLIT_CLASSES)
        return " and ".join(shortcuts) or None

    def fit(self, examples: Examples) -> Forest:
        points, labels = np.asfortranarray(examples.points.values), examples.labels
        random = np.random.RandomState(examples.seed)
        splitter = "random" if examples.classes > _MAX_BEST_SPLIT_CLASSES else "best"
        trees, roots = [], [0]
        # One tree at a time: scikit-learn's hold a count per node and class, of which a vote needs one label.
        for _ in range(self.trees):
            drawn = random.randint(len(labels), size=_rows_per_tree(len(labels), examples.classes))
            grower = DecisionTreeClassifier(splitter=splitter, max_features=self.columns, random_state=random)
            with config_context(assume_finite=True, skip_parameter_validation=True):
                weights = np.bincount(drawn, minlength=len(labels)).astype(float)
                tree = grower.fit(points, labels, sample_weight=weights, check_input=False).tree_
            children = np.column_stack([tree.children_left, tree.children_right])
            children = np.where(children < 0, np.arange(tree.node_count)[:, None], children) + roots[-1]
            trees.append(
                (tree.feature.clip(0), tree.threshold.copy(), children, tree.value[:, 0].argmax(axis=1))
            )
            roots.append(roots[-1] + tree.node_count)
        column, threshold, children, label = (np.concatenate(part) for part in zip(*trees, strict=True))
        return Forest(np.array(roots[:-1]), column, threshold, children, label, examples.classes)


def _rows_per_tree(rows: int, classes: int) -> int:
    return min(rows, _MAX_TREE_ROWS, max(_MAX_TREE_CELLS // classes, 2 * classes))
