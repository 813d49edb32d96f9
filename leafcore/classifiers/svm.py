"""One-vs-rest support vector machine. All classes share one kernel matrix."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy import linalg
from sklearn import config_context
from sklearn.svm import SVC

from leafcore.arrays import Array
from leafcore.classifiers.base import Classifier, Examples
from leafcore.classifiers.predictors import KernelMachine, Points, chunks, kernel_matrix
from leafcore.classifiers.sums import add_by_class
from leafcore.progress import tracked
from leafcore.sampling import stratified_sample

_MAX_EXACT_ROWS = 5_000
_MAX_HINGE_CELLS = 400_000
_LANDMARKS = 2_000


class SupportVectors(Classifier):
    """`gamma` is relative: at 1, it is one over the points' total variance. Only "rbf" uses other values.

    The "squared" `loss` makes it a least-squares SVM, which solves for all classes at once.
    """

    grid: ClassVar[dict[str, list[Any]]] = {"gamma": [0.25, 0.5, 1.5], "C": [2.0, 20.0]}
    learns_from_sums: ClassVar[bool] = True

    kernel: Literal["linear", "quadratic", "rbf"] = "rbf"
    C: float = Field(1.0, gt=0)
    gamma: float = Field(1.0, gt=0)
    loss: Literal["hinge", "squared"] = "squared"
    shrinkage: float = Field(0.8, gt=0, le=1)
    spread_axes: int = Field(200, ge=0)

    def model_post_init(self, context: Any) -> None:
        # Settings that differ only in an unused value then compare equal, and are tried once.
        if self.kernel != "rbf":
            object.__setattr__(self, "gamma", 1.0)

    def approximation(self, rows: int, classes: int) -> str | None:
        if rows <= _MAX_EXACT_ROWS and (self.loss == "squared" or rows * classes <= _MAX_HINGE_CELLS):
            return None
        return f"is a least-squares SVM on up to {_LANDMARKS:,} landmarks (Nyström)"

    def fit(self, examples: Examples) -> KernelMachine:
        points, labels = examples.points.values, examples.labels
        if not self.approximation(len(labels), examples.classes):
            gamma = self._gamma(examples)
            return KernelMachine(self.kernel, gamma, *self._exactly(examples, gamma))
        # Only the last sums are kept, as those for another C come next.
        if (key := ("landmarks", self.kernel, self.gamma)) not in examples.shared:
            examples.shared.clear()
            landmarks = self.summand(examples, np.bincount(labels))
            parts = tracked(chunks(len(labels), len(landmarks.points)))
            examples.shared[key] = landmarks, landmarks.sums((points[part], labels[part]) for part in parts)
        landmarks, sums = examples.shared[key]
        machine: KernelMachine = replace(landmarks, C=self.C).solve(sums)
        return machine

    def summand(self, examples: Examples, counts: Array) -> Landmarks:
        points = examples.points.values[stratified_sample(examples.labels, _LANDMARKS, examples.seed)]
        gamma = self._gamma(examples)
        among = kernel_matrix(self.kernel, gamma, Points(points), points).astype(float)
        among.flat[:: len(among) + 1] += 1e-3 * among.diagonal().mean()
        root = linalg.cholesky(among, overwrite_a=True).astype(np.float32)
        # Otherwise a common species would outvote a rare one wherever the two are alike.
        weights = (np.median(counts) / counts).clip(max=1).astype(np.float32)
        return Landmarks(self.kernel, gamma, self.C, points, root, weights)

    def _gamma(self, examples: Examples) -> float:
        return self.gamma / (float(examples.points.values.var(axis=0).sum()) or 1.0)

    def _exactly(self, examples: Examples, gamma: float) -> tuple[Array, Array, Array]:
        support = examples.points.values
        kernel = kernel_matrix(self.kernel, gamma, examples.points, support).astype(np.float64)
        intercepts = np.zeros(examples.classes, np.float32)
        if self.loss == "squared":
            kernel.flat[:: len(kernel) + 1] += 1 / (10 * self.C)
            factor = linalg.cho_factor(kernel.T, overwrite_a=True, check_finite=False)
            targets = (examples.labels[:, None] == np.arange(examples.classes)) - 1 / examples.classes
            return support, linalg.cho_solve(factor, targets).astype(np.float32), intercepts
        coefficients = np.zeros((len(support), examples.classes), np.float32)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for label in tracked(range(examples.classes)):
                machine = SVC(kernel="precomputed", C=self.C, gamma=1.0).fit(kernel, examples.labels == label)
                coefficients[machine.support_, label] = machine.dual_coef_[0]
                intercepts[label] = machine.intercept_[0]
        return support, coefficients, intercepts


@dataclass(frozen=True, eq=False)
class Landmarks:
    """A least-squares SVM whose support is `points`. `root` is the Cholesky factor of their kernel matrix.

    Rows count by their class's entry in `weights`.
    """

    kernel: str
    gamma: float
    C: float
    points: Array
    root: Array
    weights: Array

    def sums(self, pieces: Iterable[tuple[Array, Array]]) -> list[Array]:
        """XᵀX and YᵀX, of the points as the landmarks map them."""
        normal, targets = np.zeros(self.root.shape), np.zeros((len(self.weights), len(self.root)), np.float32)
        for points, labels in pieces:
            similarity = kernel_matrix(self.kernel, self.gamma, Points(points), self.points)
            similarity *= np.sqrt(self.weights[labels, None])
            mapped = linalg.solve_triangular(
                self.root, similarity.T, trans="T", overwrite_b=True, check_finite=False
            ).T
            normal += mapped.T @ mapped
            add_by_class(targets, mapped, labels)
        targets *= np.sqrt(self.weights[:, None])
        return [normal, targets]

    def solve(self, sums: list[Array]) -> KernelMachine:
        normal, targets = sums
        # One product with the inverse is much quicker than solving for thousands of classes in turn.
        inverse = linalg.inv(normal + np.eye(len(normal)) / (10 * self.C), assume_a="pos")
        coefficients = linalg.solve_triangular(self.root, inverse.astype(np.float32)) @ targets.T
        return KernelMachine(self.kernel, self.gamma, self.points, coefficients, np.zeros_like(self.weights))
