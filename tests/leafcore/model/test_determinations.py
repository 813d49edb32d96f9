import math

import numpy as np
import pytest
from sklearn.metrics import precision_recall_curve

from leafcore.classifiers.predictors import softmax
from leafcore.model.determinations import Rankings, determine, find_thresholds, ranks_of
from leafcore.training.precision import confidence_needed, precision_curve

CLASSES = [
    f"{genus} {epithet}" for genus in ("Acer", "Aesculus", "Betula", "Alnus") for epithet in ("alba", "rubra")
]
FAMILIES = dict(zip(CLASSES, ["Sapindaceae"] * 4 + ["Betulaceae"] * 4, strict=True))
RANKS = ranks_of(CLASSES, "species", FAMILIES)


def calibrated(seed, count=20_000):
    """Relatives score alike, and the truth is drawn from the probabilities."""
    random = np.random.default_rng(seed)
    shares = softmax(sum(random.normal(0, 2, (count, 8 // kin)).repeat(kin, axis=1) for kin in (1, 2, 4)))
    order = np.argsort(-shares, axis=1)[:, :5]
    labels = (shares.cumsum(axis=1) < random.random((count, 1))).sum(axis=1)
    return Rankings(order, np.take_along_axis(shares, order, axis=1)), labels


@pytest.mark.parametrize("precision", [0.9, 0.95])
def test_new_answers_are_right_as_often_as_asked_at_every_rank(precision):
    thresholds = find_thresholds(RANKS, *calibrated(0), precision)
    rankings, labels = calibrated(1)
    found = determine(RANKS, rankings, thresholds)
    for rank in RANKS:
        named = found.rank == rank.name
        assert named.mean() > 0.03
        assert (found.name[named] == rank.taxa[labels[named]]).mean() > precision - 0.02


def test_the_curve_and_the_threshold_are_those_of_scikit_learn():
    rankings, labels = calibrated(0, 500)
    confidence, correct = rankings.probabilities[:, 0].round(2), rankings.classes[:, 0] == labels
    precision, _, levels = precision_recall_curve(correct, confidence)
    assert confidence_needed(confidence, correct, 0.95) == levels[precision[:-1] >= 0.95][0]
    for point in precision_curve(confidence, correct):
        assert point["precision"] == pytest.approx(precision[levels.tolist().index(point["confidence"])])


def test_a_tie_is_no_species_even_from_a_model_that_never_erred():
    sure = Rankings(np.tile([0, 1], (100, 1)), np.column_stack([(p := np.linspace(0.5, 1, 100)), 1 - p]))
    ties = Rankings(np.array([[0, 1], [0, 2], [0, 4]]), np.array([[0.49, 0.48]] * 3))
    found = determine(RANKS, ties, find_thresholds(RANKS, sure, np.zeros(100, int), 0.95))
    assert found.name.tolist() == ["Acer", "Sapindaceae", None]


def test_a_model_that_is_never_right_often_enough_names_nothing_unless_no_precision_is_asked():
    confidence, correct = np.linspace(0.9, 1, 100), np.arange(100) % 2 == 0
    assert confidence_needed(confidence, correct, 0.95) == math.inf
    assert confidence_needed(confidence, correct, 0) == 0


def test_codes_and_common_names_have_no_genus():
    assert [rank.name for rank in ranks_of(["V01", "Red oak", "Red maple"], "species", {})] == ["species"]
