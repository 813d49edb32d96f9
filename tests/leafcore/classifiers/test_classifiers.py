import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KernelDensity, KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from leafcore.classifiers import forest, knn, svm
from leafcore.classifiers.ann import Perceptron
from leafcore.classifiers.discriminant import Discriminant
from leafcore.classifiers.forest import RandomForest
from leafcore.classifiers.knn import NearestNeighbours
from leafcore.classifiers.lda import LinearDiscriminant
from leafcore.classifiers.pnn import PNNClassifier
from leafcore.classifiers.predictors import Points
from leafcore.classifiers.svm import SupportVectors
from tests.support.blobs import blobs, examples_of

TRAIN, LABELS = blobs(apart=0.6)
HELD, TRUTH = blobs(apart=0.6, each=100, seed=1)


def scores(classifier, train=TRAIN, held=HELD):
    return classifier.fit(examples_of(train, LABELS)).scores(Points(held))


def accuracy(classifier):
    return (scores(classifier).argmax(axis=1) == TRUTH).mean()


@pytest.mark.parametrize(
    ("kernel", "peer"),
    [
        ("rbf", {"kernel": "rbf"}),
        ("linear", {"kernel": "linear"}),
        ("quadratic", {"kernel": "poly", "degree": 2}),
    ],
)
def test_svm_scores_equal_scikit_learns(kernel, peer):
    gamma = 1 / TRAIN.var(axis=0).sum()
    scale = gamma**0.5 if kernel == "linear" else 1
    machine = OneVsRestClassifier(SVC(C=3, gamma=gamma, coef0=1, **peer)).fit(TRAIN * scale, LABELS)
    expected = machine.decision_function(HELD * scale)
    np.testing.assert_allclose(scores(SupportVectors(kernel=kernel, C=3, loss="hinge")), expected, atol=0.02)


def test_the_least_squares_svm_is_scikit_learns_kernel_ridge():
    ridge = KernelRidge(alpha=0.05, kernel="rbf", gamma=1 / TRAIN.var(axis=0).sum())
    expected = ridge.fit(TRAIN, np.eye(4)[LABELS] - 0.25).predict(HELD)
    np.testing.assert_allclose(scores(SupportVectors(C=2)), expected, atol=1e-3)


def test_knn_agrees_with_scikit_learn_where_the_vote_is_not_tied():
    shares = KNeighborsClassifier(5).fit(TRAIN, LABELS).predict_proba(HELD)
    clear = shares.max(axis=1) > 0.5
    assert clear.mean() > 0.5
    assert (scores(NearestNeighbours(k=5)).argmax(axis=1) == shares.argmax(axis=1))[clear].all()


def test_knn_ranks_classes_with_no_vote_by_their_nearest_point():
    nearest = cdist(HELD, TRAIN).reshape(len(HELD), 4, -1).min(axis=2)
    assert (np.argsort(-scores(NearestNeighbours(k=1))) == np.argsort(nearest)).all()


def test_pnn_is_a_kernel_density_per_class():
    densities = [
        KernelDensity(bandwidth=1.5).fit(TRAIN[label == LABELS]).score_samples(HELD) for label in range(4)
    ]
    shares = PNNClassifier(1.5).fit(TRAIN, LABELS).predict_proba(HELD)
    np.testing.assert_allclose(shares, softmax(np.array(densities).T, axis=1), atol=1e-6)


def test_lda_with_next_to_no_shrinkage_is_scikit_learns():
    projection = Discriminant.of(TRAIN, LABELS, np.arange(12)).projection(1e-4)
    ours = scores(LinearDiscriminant(), projection.apply(TRAIN), projection.apply(HELD)).argmax(axis=1)
    assert (ours == LinearDiscriminantAnalysis().fit(TRAIN, LABELS).predict(HELD)).mean() > 0.995


def test_a_tree_splits_where_scikit_learns_does():
    weights = np.random.default_rng(0).integers(3, size=len(LABELS))
    bins, _ = forest._binned(TRAIN)
    column, last_on_left, _, left, right, _ = forest._grow(bins, LABELS, weights, 12, 0, 0.0)[0]
    drawn = weights > 0
    theirs = DecisionTreeClassifier(max_depth=1).fit(TRAIN[drawn], LABELS[drawn], weights[drawn])
    assert column == theirs.tree_.feature[0]
    assert (np.where(bins[column] <= last_on_left, left, right) == theirs.apply(TRAIN))[drawn].all()


def test_a_forest_fits_its_training_rows_and_survives_identical_ones():
    assert (scores(RandomForest(), held=TRAIN).argmax(axis=1) == LABELS).all()
    assert np.isfinite(scores(RandomForest(), train=np.ones_like(TRAIN))).all()


def test_forest_and_network_do_as_well_as_scikit_learns():
    trees = RandomForestClassifier(random_state=0).fit(TRAIN, LABELS).score(HELD, TRUTH)
    network = MLPClassifier(128, solver="lbfgs", random_state=0).fit(TRAIN, LABELS).score(HELD, TRUTH)
    assert accuracy(RandomForest()) > trees - 0.04
    assert accuracy(Perceptron()) > network - 0.04


@pytest.mark.parametrize(
    ("classifier", "module", "limits"),
    [
        (SupportVectors(), svm, {"_MAX_EXACT_ROWS": 50, "_LANDMARKS": 60}),
        (NearestNeighbours(), knn, {"_MAX_EXACT_POINTS": 100}),
        (RandomForest(), forest, {"_MAX_TREE_ROWS": 60}),
    ],
)
def test_forms_that_scale_say_so_and_lose_little(classifier, module, limits, monkeypatch):
    exact = accuracy(classifier)
    assert classifier.approximation(120, 4) is None
    for name, value in limits.items():
        monkeypatch.setattr(module, name, value)
    assert classifier.approximation(120, 4)
    assert accuracy(classifier) > exact - 0.05
