"""A recipe's whole training set-up as one scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from leafcore.arrays import Array
from leafcore.errors import TrainingError
from leafcore.recipes import RecipeInput, load_recipe
from leafcore.recipes.candidates import Candidate, list_candidates
from leafcore.recipes.schema import Training
from leafcore.sampling import assign_folds
from leafcore.training.choice import choose
from leafcore.training.jobs import InProcess
from leafcore.training.partitions import partitioned
from leafcore.training.projections import prepare
from leafcore.training.refit import refit
from leafcore.training.splits import FOLDS, Rows, whole_split
from leafcore.training.study import Study


class SpeciesClassifier(ClassifierMixin, BaseEstimator):
    """Scales, selects, projects, tunes, chooses and calibrates, all on the rows given to `fit`.

    After `fit`, `classifier_` names the choice and `settings_` holds its tuned values.
    """

    def __init__(self, classifier: str = "auto", recipe: RecipeInput = "leaf", random_state: int = 0) -> None:
        self.classifier = classifier
        self.recipe = recipe
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Rows with the same value in `groups`, such as leaves of one plant, stay in one fold."""
        X, y = validate_data(self, X, y, dtype=np.float32, order="C")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise TrainingError("y holds only one class; a classifier needs at least two")
        groups = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
        check_consistent_length(X, groups)
        rows = Rows(labels, groups, assign_folds(labels, groups, FOLDS, self.random_state), self.random_state)
        training, candidates = _training_and_candidates(self.classifier, self.recipe)
        winner, temperature = choose(X, rows, training, candidates)
        study = Study(partitioned(X), rows, training, InProcess())
        [whole] = prepare(study, [whole_split(rows)], [winner], novel=False)
        self.pipeline_ = refit(study, whole, winner, temperature, novel=False).pipeline()
        self.classifier_, self.settings_ = winner.name, winner.classifier.model_dump()
        return self

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.pipeline_.probabilities(validate_data(self, X, dtype=np.float32, order="C", reset=False))

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        predicted: Array = self.classes_[best]
        return predicted


def make_classifier(name: str = "auto", recipe: RecipeInput = "leaf") -> SpeciesClassifier:
    """An estimator for the matrix of `LeafFeatures(recipe)`, which tunes and calibrates itself in `fit`.

    `name` is "svm", "ann", "knn", "rf", "pnn" or "lda", or "auto" for the best of the recipe's classifiers.

    >>> lengths, species = [[1], [2], [3], [11], [12], [13]], ["short"] * 3 + ["long"] * 3
    >>> make_classifier("lda").fit(lengths, species).predict([[0], [14]]).tolist()
    ['short', 'long']
    """
    _training_and_candidates(name, recipe)
    return SpeciesClassifier(name, recipe)


def _training_and_candidates(name: str, recipe: RecipeInput) -> tuple[Training, list[Candidate]]:
    training = load_recipe(recipe).training
    return training, list_candidates(training, [] if name == "auto" else [name])
