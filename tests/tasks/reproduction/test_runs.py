from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from leafcore.recipes import parse_recipe
from leafcore.training.splits import Rows
from leafflow_tasks.reproduction.experiments import NamedClassifier, Setup
from leafflow_tasks.reproduction.runs import FALSE_ALARMS, run_setup
from leafflow_tasks.reproduction.splits import Protocol

ANN, KNN, SVM = (
    NamedClassifier("ANN", "ann"),
    NamedClassifier("kNN", "knn"),
    NamedClassifier("SVM", "svm", "rbf"),
)
GRIDS = {"ann": {"units": 16, "penalty": 0.001, "patience": 3}, "knn": {"k": 5}}
RECIPE = parse_recipe(
    {
        "name": "small",
        "descriptors": {"hu_moments": {}, "lbp": {}},
        "training": {"scaling": "minmax", "projection": "none", "grids": GRIDS},
    }
)
SETUP = Setup(("hu_moments",), Protocol(0.25, 0.25))
LABELS = np.arange(160) % 2
DIVISION = SETUP.protocol.divide(LABELS, np.arange(160), 0)


def features():
    """Only the first two columns tell the species, and the second is in other units."""
    values = np.random.default_rng(0).normal(size=(160, len(RECIPE.columns))).astype(np.float32)
    values[:, :2] += LABELS[:, None]
    values[:, 1] *= 1000
    return values


def run(values, classifiers, setup=SETUP, labels=LABELS):
    rows = Rows(labels, np.arange(160), np.zeros(160, int), 0)
    return run_setup(values, rows, DIVISION, RECIPE, setup, classifiers, True)


def test_a_run_agrees_with_scikit_learn_on_the_rows_columns():
    values, train, test = features()[:, :7], DIVISION.train, DIVISION.test
    theirs = make_pipeline(MinMaxScaler(), KNeighborsClassifier(5)).fit(values[train], LABELS[train])
    ours = run(features(), [KNN])[KNN]
    assert ours.predicted.tolist() == theirs.predict(values[test]).tolist()
    assert ours.measures["accuracy"] == pytest.approx(100 * theirs.score(values[test], LABELS[test]))
    area = roc_auc_score(LABELS[test], theirs.predict_proba(values[test])[:, 1])
    assert np.trapezoid(ours.detections[1], FALSE_ALARMS) == pytest.approx(area, abs=0.05)


@pytest.mark.parametrize("selector", ["nca", "relieff", "mrmr"])
def test_test_images_have_no_say_in_scaling_selection_tuning_or_stopping(selector):
    setup = replace(SETUP, columns=("",), selector=selector, keep=9)
    values, labels = features(), LABELS.copy()
    before = run(values, [ANN, KNN, SVM], setup)
    values[DIVISION.test[20:]] *= 50
    labels[DIVISION.test] = 1 - labels[DIVISION.test]
    after = run(values, [ANN, KNN, SVM], setup, labels)
    for named in before:
        assert before[named].predicted[:20].tolist() == after[named].predicted[:20].tolist()
    assert np.array_equal(before[ANN].losses[:, :2], after[ANN].losses[:, :2])


def test_the_network_kept_is_that_of_the_lowest_validation_loss():
    outcome = run(features(), [ANN])[ANN]
    training, validation, _ = outcome.losses[outcome.losses[:, 1].argmin()]
    assert (outcome.measures["training_loss"], outcome.measures["validation_loss"]) == (training, validation)
    assert outcome.measures["epochs"] == len(outcome.losses)
