"""A multi-layer perceptron, trained by Adam on cross-entropy."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal
from warnings import catch_warnings, simplefilter

import numpy as np
from pydantic import Field
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.utils.extmath import randomized_svd

from leafcore.arrays import Array
from leafcore.classifiers.base import Classifier, Examples
from leafcore.classifiers.discriminant import Discriminant
from leafcore.classifiers.predictors import Network, Points, softmax
from leafcore.progress import tracked
from leafcore.sampling import assign_folds

_MIN_STEPS = 300
_MAX_ROWS_SEEN = 2_000_000
_ROWS_IN_ONE_CALL = 20_000
# The output layer's cost goes with rows × classes. Past this, only some classes train the hidden layers.
_MAX_CELLS, _TRAINED_CLASSES = 3_000_000, 250
_OUTPUT_SHRINKAGE = 0.02


def cross_entropy(network: Network, points: Array, labels: Array) -> float:
    """The mean of −log p of the true class, for (n, d) `points`."""
    shares = softmax(network.scores(Points(points)).astype(float))[np.arange(len(labels)), labels]
    return float(-np.log(shares + 1e-12).mean())


def _dominant_axes(centred: Array, seed: int) -> tuple[Array, Array]:
    """The leading principal axes as rows, and the share to take off each so that none stands out."""
    _, spreads, axes = randomized_svd(centred, min(200, *centred.shape), n_iter=2, random_state=seed)
    excess = spreads**2 / len(centred) / (centred.var(axis=0).mean() or 1)
    return axes, 1 - 1 / np.sqrt(1 + excess)


def _too_many(rows: int, classes: int) -> bool:
    return classes > _TRAINED_CLASSES and rows * classes > _MAX_CELLS


def _commonest_classes(examples: Examples) -> Examples:
    commonest = np.argsort(-np.bincount(examples.labels), kind="stable")[:_TRAINED_CLASSES]
    rows = np.isin(examples.labels, commonest)
    parts = examples.points.values[rows], examples.labels[rows], examples.groups[rows]
    return Examples.sorted(*parts, examples.seed)


def _with_discriminant_output(network: Network, examples: Examples) -> Network:
    """Its hidden layers, and then the nearest class mean in the discriminant projection of the last."""
    hidden = network.hidden(examples.points.values)
    discriminant = Discriminant.of(hidden, examples.labels, np.arange(hidden.shape[1]))
    projection = discriminant.projection(_OUTPUT_SHRINKAGE)
    means = discriminant.means_in(projection)
    weights = projection.weights @ means.T
    biases = -projection.offset @ weights - np.square(means).sum(axis=1) / 2
    return Network([*network.weights[:-1], weights], [*network.biases[:-1], biases], network.activation)


class Perceptron(Classifier):
    """`layers` hidden layers of `units` each.

    With a `validation` share, training stops once that share's loss has not fallen for `patience` epochs, and
    the best epoch is kept. Without one it runs for all its `epochs`. `decorrelate` speeds and steadies
    training on correlated features; it changes the optimiser's path, and not what the network is given.
    """

    grid: ClassVar[dict[str, list[Any]]] = {"penalty": [0.001, 0.1]}

    layers: int = Field(1, ge=1)
    units: int = Field(128, ge=1)
    activation: Literal["relu", "logistic"] = "relu"
    penalty: float = Field(0.001, ge=0)
    learning_rate: float = Field(0.003, gt=0)
    batch: int = Field(128, ge=1)
    epochs: int = Field(30, ge=1)
    validation: float = Field(0, ge=0, le=0.5)
    patience: int = Field(10, ge=1)
    decorrelate: bool = False

    def approximation(self, rows: int, classes: int) -> str | None:
        if _too_many(rows, classes):
            return (
                f"trains its hidden layers on the {_TRAINED_CLASSES} commonest classes, "
                "and has a linear discriminant for its output layer"
            )
        epochs = self.epochs_on(rows)
        return f"trains for at most {epochs} epochs" if epochs < self.epochs else None

    def fit(self, examples: Examples) -> Network:
        if _too_many(len(examples.labels), examples.classes):
            return _with_discriminant_output(self.fit(_commonest_classes(examples)), examples)
        held = self.held_out(examples)
        networks = self.train(examples, ~held, watched=bool(held.any()) or len(held) > _ROWS_IN_ONE_CALL)
        return self.stop_early(networks, examples.points.values[held], examples.labels[held])

    def stop_early(self, networks: Iterator[Network], points: Array, labels: Array) -> Network:
        """The best of successive `networks` on the validation rows; the last if there are none."""
        best, lowest, waited = None, np.inf, 0
        for network in networks:
            loss = cross_entropy(network, points, labels) if len(labels) else 0
            if loss <= lowest:
                best, lowest, waited = network, loss, 0
            elif (waited := waited + 1) >= self.patience:
                break
        return best or network

    def held_out(self, examples: Examples) -> Array:
        """Which rows watch for overfitting. A class that would lose all its rows gives none."""
        if not self.validation:
            return np.zeros(len(examples.labels), bool)
        held = assign_folds(examples.labels, examples.groups, round(1 / self.validation), examples.seed) == 0
        chosen: Array = held & np.isin(examples.labels, examples.labels[~held])
        return chosen

    def train(self, examples: Examples, rows: Array, watched: bool = True) -> Iterator[Network]:
        """The network after each epoch on `rows`, or only after the last if they are not `watched`."""
        points, labels = examples.points.values[rows], examples.labels[rows]
        # Centred inputs of moderate size train far faster. All these steps fold into the first layer.
        centre = points.mean(axis=0)
        points = points - centre
        if self.decorrelate:
            axes, cuts = _dominant_axes(points, examples.seed)
            points -= points @ axes.T * cuts @ axes
        scale = np.float32(1 / (np.sqrt(points.var(axis=0).mean()) or 1))
        points *= scale
        epochs = self.epochs_on(len(labels))
        perceptron = MLPClassifier(
            (self.units,) * self.layers,
            activation=self.activation,
            alpha=self.penalty,
            learning_rate_init=self.learning_rate,
            batch_size=min(self.batch, len(labels)),
            max_iter=epochs,
            # A generator, since a number would give every epoch the same order.
            random_state=np.random.RandomState(examples.seed),
        )
        for _ in tracked(range(epochs if watched else 1)):
            with config_context(assume_finite=True, skip_parameter_validation=True), catch_warnings():
                simplefilter("ignore", ConvergenceWarning)
                if watched:
                    perceptron.partial_fit(points, labels, classes=np.arange(examples.classes))
                else:
                    perceptron.fit(points, labels)
            weights = [layer.copy() for layer in perceptron.coefs_]
            biases = [layer.copy() for layer in perceptron.intercepts_]
            weights[0] *= scale
            if self.decorrelate:
                weights[0] -= axes.T * cuts @ (axes @ weights[0])
            biases[0] -= centre @ weights[0]
            yield Network(weights, biases, self.activation)

    def epochs_on(self, rows: int) -> int:
        enough = min(100, _MIN_STEPS // -(-rows // self.batch))
        return max(1, min(max(self.epochs, enough), _MAX_ROWS_SEEN // rows))
