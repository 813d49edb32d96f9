"""What takes over on large collections, with its limits lowered to the size of a test."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax

from leafcore.classifiers import ann, forest, knn, predictors, svm
from leafcore.classifiers.predictors import Points
from leafcore.recipes.candidates import list_candidates
from leafcore.recipes.schema import Training
from leafcore.training import partitions, splits
from leafcore.training.calibration import TEMPERATURES, sum_losses
from leafcore.training.choice import cross_validate
from leafcore.training.evaluation import accuracy_by_specimens
from leafcore.training.jobs import InProcess
from leafcore.training.refit import fit_weights
from leafcore.weights_file import read_weights, write_weights
from tests.support.blobs import blobs, examples_of, rows_of

FEATURES, LABELS = blobs(classes=20, each=30, width=16)


@pytest.fixture
def large(monkeypatch):
    limits = {
        splits: {
            "_MAX_EXHAUSTIVE_ROWS": 100,
            "_TUNED_ROWS": (99, 1),
            "_LEARNT_ROWS": (300, 1),
            "SCORED_ROWS": 100,
        },
        partitions: {"_FEWEST_ROWS": 70, "_MOST_ROWS": 200, "_ROWS_SUMMED_PER_CLASS": 1},
        svm: {"_MAX_EXACT_ROWS": 50, "_LANDMARKS": 150},
        knn: {"_MAX_EXACT_POINTS": 50},
        ann: {"_MAX_CELLS": 100, "_TRAINED_CLASSES": 10},
        forest: {"_FEW_CLASSES": 10, "_COLUMNS_FOR_MANY": 12},
    }
    for module, values in limits.items():
        for name, value in values.items():
            monkeypatch.setattr(module, name, value)


def validate(features, rows, *names):
    candidates = [list_candidates(Training(), [name])[1] for name in names]
    return cross_validate(features, rows, Training(), candidates, InProcess())


@pytest.mark.parametrize("name", ["lda", "svm"])
def test_sums_over_partitions_give_the_answers_of_one(large, monkeypatch, name):
    many = validate(FEATURES, rows_of(LABELS), name)
    monkeypatch.setattr(partitions, "partition_size", lambda rows: rows)
    one = validate(FEATURES, rows_of(LABELS), name)
    assert (len(many.study.partitions), len(one.study.partitions)) == (9, 1)
    np.testing.assert_allclose(many.predictions.probabilities, one.predictions.probabilities, atol=2e-3)
    np.testing.assert_allclose(many.novelty, one.novelty, atol=2e-3)


@pytest.mark.parametrize("fold", range(5))
def test_shared_sums_and_scaling_keep_a_fold_out_of_its_own_answers(large, fold):
    rows = rows_of(LABELS)
    own = np.flatnonzero(rows.folds == fold)
    wild, labels = FEATURES.copy(), LABELS.copy()
    wild[own[::2]] *= 50
    labels[own] = (labels[own] + 1) % 20
    before = validate(FEATURES, rows, "lda", "svm").predictions.probabilities
    after = validate(wild, replace(rows, labels=labels), "lda", "svm").predictions.probabilities
    np.testing.assert_allclose(before[own[1::2]], after[own[1::2]], atol=1e-5)
    assert not np.allclose(np.delete(before, own, 0), np.delete(after, own, 0), atol=1e-2)


def test_rows_whose_group_reaches_into_a_fold_stay_out_of_its_sums(large):
    rows = replace(rows_of(LABELS), groups=np.arange(len(LABELS)) // 2)
    beside = np.isin(rows.groups, rows.groups[rows.folds == 0]) & (rows.folds != 0)
    wild = np.where(beside[:, None], -FEATURES, FEATURES)
    before, after = (validate(it, rows, "lda").predictions.ranked[rows.folds == 0] for it in (FEATURES, wild))
    np.testing.assert_array_equal(before, after)


@pytest.mark.parametrize(
    ("name", "least", "note"),
    [
        ("svm", 0.8, "landmarks"),
        ("ann", 0.8, "commonest classes"),
        ("knn", 0.7, "approximate index"),
        ("pnn", 0.7, "approximate index"),
        ("rf", 0.6, "most telling columns"),
    ],
)
def test_each_classifier_makes_a_model_that_can_be_stored_and_says_what_it_left_out(large, name, least, note):
    validated = validate(FEATURES, rows_of(LABELS), name)
    assert note in validated.approximations[0]
    assert np.isnan(validated.familiarity).sum() == 100
    weights = fit_weights(validated, [""] * len(LABELS), {})["weights"]
    fresh, truth = blobs(classes=20, each=30, width=16, seed=1)
    answers = weights.pipeline.probabilities(fresh)
    np.testing.assert_array_equal(read_weights(write_weights(weights)).pipeline.probabilities(fresh), answers)
    assert (validated.predictions.ranked[:, 0] == LABELS).mean() > least
    assert (answers.argmax(axis=1) == truth).mean() > least


def test_common_species_do_not_outvote_rare_ones_on_landmarks(large):
    features, labels = blobs(classes=20, each=200, width=16)
    kept = (labels < 3) | (np.arange(len(labels)) % 200 < 6)
    machine = svm.SupportVectors(gamma=0.25, C=0.5).fit(examples_of(features[kept], labels[kept]))
    assert (machine.scores(Points(features[~kept])).argmax(axis=1) == labels[~kept]).mean() > 0.7


def test_memory_is_neither_species_by_species_nor_rows_by_species(monkeypatch):
    monkeypatch.setattr(predictors, "_CHUNK_CELLS", 400_000)
    monkeypatch.setattr(splits, "SCORED_ROWS", 200)
    features, labels = blobs(classes=3000, each=3, width=8)
    rows = rows_of(labels)
    validate(FEATURES, rows_of(LABELS), "lda")
    tracemalloc.start()
    validate(features, rows, "lda")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 3000 * 4 / 2


def test_calibration_counts_the_probability_of_thousands_of_unlikely_classes():
    random = np.random.default_rng(0)
    scores, labels = random.normal(0, 2, (200, 5000)).astype(np.float32), np.zeros(200, int)
    scores[:, 0] += 8
    exact = -log_softmax(scores, axis=1)[:, 0].sum()
    assert sum_losses(scores, labels).log_loss[TEMPERATURES == 1] == pytest.approx(exact, rel=0.01)


def test_accuracy_by_specimens_counts_the_views_of_a_specimen_once():
    labels, groups = np.repeat([0, 1], 6), np.array([0, 0, 0, 1, 1, 1, 2, 3, 4, 5, 6, 7])
    ranked = np.column_stack([np.where(np.arange(12) < 3, 0, 1), np.zeros(12, int)])
    assert accuracy_by_specimens(rows_of(labels, groups), ranked) == [
        {"fewest": 2, "most": 2, "species": 1, "images": 6, "accuracy": 0.5, "top3": 1},
        {"fewest": 6, "most": 6, "species": 1, "images": 6, "accuracy": 1, "top3": 1},
    ]
