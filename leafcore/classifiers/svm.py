"""One-vs-rest support vector machine. All classes share one kernel matrix."""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy import linalg
from sklearn import config_context
from sklearn.svm import SVC

from leafcore.arrays import Array
from leafcore.classifiers.base import Classifier, Examples
from leafcore.classifiers.predictors import KernelMachine, Points, chunks, kernel_matrix
from leafcore.sampling import stratified_sample

_MAX_EXACT_ROWS = 5_000
_MAX_HINGE_CELLS = 400_000
_LANDMARKS = 2_000


class SupportVectors(Classifier):
    """`gamma` is relative: at 1, it is one over the points' total variance. Only "rbf" uses other values.

    The "squared" `loss` makes it a least-squares SVM, which solves for all classes at once.
    """

    grid: ClassVar[dict[str, list[Any]]] = {"gamma": [0.25, 0.5, 1.5], "C": [2.0, 20.0]}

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
        gamma = self.gamma / (float(examples.points.values.var(axis=0).sum()) or 1.0)
        solve = (
            self._on_landmarks
            if self.approximation(len(examples.labels), examples.classes)
            else self._exactly
        )
        return KernelMachine(self.kernel, gamma, *solve(examples, gamma))

    def _exactly(self, examples: Examples, gamma: float) -> tuple[Array, Array, Array]:
        support = examples.points.values
        kernel = kernel_matrix(self.kernel, gamma, examples.points, support).astype(np.float64)
        intercepts = np.zeros(examples.classes, np.float32)
        if self.loss == "squared":
            kernel.flat[:: len(kernel) + 1] += 1 / (10 * self.C)
            factor = linalg.cho_factor(kernel.T, overwrite_a=True, check_finite=False)
            targets = np.eye(examples.classes)[examples.labels] - 1 / examples.classes
            return support, linalg.cho_solve(factor, targets).astype(np.float32), intercepts
        coefficients = np.zeros((len(support), examples.classes), np.float32)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for label in range(examples.classes):
                machine = SVC(kernel="precomputed", C=self.C, gamma=1.0).fit(kernel, examples.labels == label)
                coefficients[machine.support_, label] = machine.dual_coef_[0]
                intercepts[label] = machine.intercept_[0]
        return support, coefficients, intercepts

    def _on_landmarks(self, examples: Examples, gamma: float) -> tuple[Array, Array, Array]:
        key = "landmarks", self.kernel, gamma
        if key not in examples.shared:
            examples.shared[key] = _normal_equations(examples, self.kernel, gamma)
        landmarks, root, normal, targets = examples.shared[key]
        ridged = normal + np.eye(len(normal)) / (10 * self.C)
        solution = linalg.cho_solve(linalg.cho_factor(ridged, overwrite_a=True), targets.T)
        coefficients = linalg.solve_triangular(root, solution.astype(np.float32))
        return landmarks, coefficients, np.zeros(examples.classes, np.float32)


def _normal_equations(examples: Examples, kernel: str, gamma: float) -> tuple[Array, Array, Array, Array]:
    """Landmarks, their kernel's Cholesky factor, and XᵀX and YᵀX of the points as it maps them."""
    points, labels = examples.points.values, examples.labels
    landmarks = points[stratified_sample(labels, _LANDMARKS, examples.seed)]
    among = kernel_matrix(kernel, gamma, Points(landmarks), landmarks).astype(float)
    root = linalg.cholesky(among + np.eye(len(among)) * 1e-3 * among.diagonal().mean()).astype(np.float32)
    normal, targets = np.zeros(root.shape), np.zeros((examples.classes, len(root)))
    for rows in chunks(len(points), len(landmarks)):
        similarity = kernel_matrix(kernel, gamma, Points(points[rows]), landmarks)
        mapped = linalg.solve_triangular(
            root, similarity.T, trans="T", overwrite_b=True, check_finite=False
        ).T
        normal += mapped.T @ mapped
        present, starts = np.unique(labels[rows], return_index=True)
        targets[present] += np.add.reduceat(mapped, starts)
    return landmarks, root, normal, targets
