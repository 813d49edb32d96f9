from dataclasses import replace

import numpy as np
import pytest

from leafcore.errors import RecipeError, TrainingError
from leafcore.recipes.candidates import list_candidates
from leafcore.recipes.schema import Training
from leafcore.training import splits
from leafcore.training.choice import cross_validate
from leafcore.training.evaluation import calibration_error
from leafcore.training.jobs import InProcess
from tests.support.blobs import blobs, rows_of

QUICK = Training(classifiers=["lda", "svm", "knn", "pnn"])


def verdict_of(features, rows, training=QUICK):
    return cross_validate(features, rows, training, list_candidates(training), InProcess())


def accuracy(validated, rows):
    return (validated.predictions.ranked[:, 0] == rows.labels).mean()


@pytest.mark.parametrize("training", [QUICK, Training(classifiers=["knn"], selector="relieff", keep=10)])
def test_noise_scores_no_better_than_chance(training):
    features, labels = blobs(classes=2, each=60, width=400, apart=0)
    rows = rows_of(labels)
    assert accuracy(verdict_of(features, rows, training), rows) < 0.62


def test_a_folds_own_labels_have_no_say_in_its_predictions():
    features, labels = blobs(apart=0.5)
    rows = rows_of(labels)
    first = rows.folds == 0
    spoilt = replace(rows, labels=np.where(first, (labels + 1) % 4, labels))
    before, after = (verdict_of(features, given).predictions for given in (rows, spoilt))
    np.testing.assert_array_equal(before.ranked[first], after.ranked[first])
    np.testing.assert_allclose(before.probabilities[first], after.probabilities[first], atol=1e-5)
    assert not np.allclose(before.probabilities[~first], after.probabilities[~first], atol=1e-3)


def test_one_held_out_row_has_no_say_in_its_neighbours_predictions():
    features, labels = blobs(apart=0.5)
    rows = rows_of(labels)
    outlier, *others = np.flatnonzero(rows.folds == 0)
    wild = features.copy()
    wild[outlier] *= 50
    before, after = (verdict_of(given, rows).predictions.probabilities[others] for given in (features, wild))
    np.testing.assert_allclose(before, after, atol=1e-5)


def test_views_of_one_specimen_cannot_vouch_for_each_other():
    specimens, labels = blobs(classes=2, each=25, apart=0)
    features, labels, groups = (np.repeat(part, 4, axis=0) for part in (specimens, labels, np.arange(50)))
    memorising = Training(classifiers=["knn"], projection="none")
    loose, grouped = rows_of(labels), rows_of(labels, groups)
    assert accuracy(verdict_of(features, loose, memorising), loose) > 0.95
    assert accuracy(verdict_of(features, grouped, memorising), grouped) < 0.7


def test_probabilities_are_calibrated_on_a_hard_problem():
    features, labels = blobs(each=250, apart=0.45)
    predictions = verdict_of(features, rows_of(labels), Training(classifiers=["lda", "pnn"])).predictions
    correct = predictions.ranked[:, 0] == labels
    assert 0.5 < correct.mean() < 0.85
    assert calibration_error(predictions.probabilities[:, 0], correct) < 0.05


def test_the_classifier_that_suits_the_data_wins():
    points = np.random.default_rng(0).normal(size=(200, 2)).astype(np.float32)
    rows = rows_of((points[:, 0] * points[:, 1] > 0).astype(int))
    validated = verdict_of(points, rows, Training(classifiers=["lda", "svm"], projection="none"))
    assert [score.name for score in validated.scores] == ["svm", "lda"]
    assert validated.winner.name == "svm"
    assert accuracy(validated, rows) > 0.9


def test_on_large_data_a_hopeless_classifier_stops_early_and_the_verdict_says_so(monkeypatch):
    monkeypatch.setattr(splits, "_MAX_EXHAUSTIVE_ROWS", 100)
    points = np.random.default_rng(0).normal(size=(600, 2)).astype(np.float32)
    rows = rows_of((points[:, 0] * points[:, 1] > 0).astype(int))
    validated = verdict_of(points, rows, Training(classifiers=["lda", "knn"], projection="none"))
    assert {score.name: score.stopped_early for score in validated.scores} == {
        "knn": False,
        "lda": True,
    }
    assert "stop early" in validated.approximations[-1]
    assert accuracy(validated, rows) > 0.9


def test_two_folds_from_a_users_column_are_still_nested():
    features, labels = blobs()
    rows = replace(rows_of(labels), folds=np.arange(len(labels)) % 2)
    assert accuracy(verdict_of(features, rows), rows) > 0.85


def test_a_fold_that_holds_a_whole_species_of_two_is_an_error():
    features, labels = blobs(classes=2)
    with pytest.raises(TrainingError, match="too few independent specimens"):
        verdict_of(features, replace(rows_of(labels), folds=labels))


@pytest.mark.parametrize(
    ("grids", "message"),
    [
        ({"svn": {}}, "training.grids: there is no classifier 'svn'; did you mean 'svm'"),
        ({"svm": {"C": []}}, "training.grids.svm.C: give at least one value"),
        ({"knn": {"k": [0]}}, "training.grids.knn.k"),
    ],
)
def test_a_mistake_in_a_grid_is_named(grids, message):
    with pytest.raises(RecipeError, match=message):
        list_candidates(Training(grids=grids))
