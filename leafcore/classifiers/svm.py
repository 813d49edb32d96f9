"""One-vs-rest support vector machine. All classes share one kernel matrix."""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy import linalg
from sklearn import config_context
from sklearn.svm import SVC

from leafcore.arrays import Array
from leafcore.classifiers.learner import Examples, Learner
from leafcore.predictors import KernelMachine, Points, chunks, kernel_matrix
from leafcore.sampling import stratified_sample

_MAX_EXACT_ROWS = 5_000
_MAX_HINGE_CELLS = 400_000
_LANDMARKS = 2_000


class SupportVectors(Learner):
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

    def economy(self, rows: int, classes: int) -> str | None:
        if rows <= _MAX_EXACT_ROWS and (self.loss == "squared" or rows * classes <= _MAX_HINGE_CELLS):
            return None
        return f"is a least-squares SVM on up to {_LANDMARKS:,} landmarks (Nyström)"

    def fit(self, examples: Examples) -> KernelMachine:
        gamma = self.gamma / (float(examples.points.values.var(axis=0).sum()) or 1.0)
        solve = self._on_landmarks if self.economy(len(examples.labels), examples.classes) else self._exactly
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
        points, labels = examples.points.values, examples.labels
        landmarks = points[stratified_sample(labels, _LANDMARKS, examples.seed)]
        values, vectors = linalg.eigh(
            kernel_matrix(self.kernel, gamma, Points(landmarks), landmarks), driver="evd"
        )
        kept = values > values[-1] * 1e-6
        basis = vectors[:, kept] / np.sqrt(values[kept])
        normal = np.eye(basis.shape[1]) / (10 * self.C)
        targets = np.zeros((examples.classes, basis.shape[1]))
        for rows in chunks(len(points), len(landmarks)):
            mapped = kernel_matrix(self.kernel, gamma, Points(points[rows]), landmarks) @ basis
            normal += mapped.T @ mapped
            present, starts = np.unique(labels[rows], return_index=True)
            targets[present] += np.add.reduceat(mapped, starts)
        coefficients = basis @ np.linalg.solve(normal, targets.T).astype(np.float32)
        return landmarks, coefficients, np.zeros(examples.classes, np.float32)
