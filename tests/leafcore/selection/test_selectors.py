import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.metrics import mutual_info_score
from sklearn.utils.estimator_checks import check_estimator
from skrebate import ReliefF

from leafcore.selection.mrmr import MRMRSelector
from leafcore.selection.nca import NCASelector, loss_and_gradient
from leafcore.selection.relieff import ReliefFSelector

each_selector = pytest.mark.parametrize("selector", [NCASelector, ReliefFSelector, MRMRSelector])


def telling_columns(rows=120, columns=30):
    """Four classes, which columns 3 and 7 tell apart between them; the rest is noise."""
    labels = np.arange(rows) % 4
    features = np.random.default_rng(0).normal(size=(rows, columns))
    features[:, 3] += 5 * (labels % 2)
    features[:, 7] += 5 * (labels // 2)
    return features, labels


@each_selector
def test_scikit_learns_conventions_hold(selector):
    check_estimator(selector(keep=2), on_skip=None)


@each_selector
def test_the_telling_columns_rank_first_whatever_their_units_and_constant_ones_last(selector):
    features, labels = telling_columns()
    features *= np.logspace(-3, 3, 30)
    features[:, 0] = 4
    fitted = selector(keep=2).fit(features, np.array(list("abcd"))[labels])
    assert np.array_equal(fitted.transform(features), features[:, [3, 7]])
    assert sorted(fitted.ranking_) == list(range(1, 31))
    assert fitted.ranking_[0] == 30


@each_selector
def test_keeping_more_than_there_is_keeps_all_even_with_a_class_of_one(selector):
    features, labels = telling_columns()
    labels[0] = 9
    fitted = selector(keep=1000).fit(features, labels)
    assert fitted.get_support().all()
    assert np.isfinite(fitted.scores_).all()


@each_selector
def test_many_rows_are_sampled(selector, monkeypatch):
    monkeypatch.setattr(selector, "max_rows", 100)
    fitted = selector(keep=2).fit(*telling_columns(rows=1000))
    assert (fitted.n_samples_fit_, fitted.get_support(indices=True).tolist()) == (100, [3, 7])


@each_selector
def test_keeping_nothing_is_refused(selector):
    with pytest.raises(ValueError, match="keep"):
        selector(keep=0).fit(*telling_columns())


@pytest.mark.parametrize("selector", [NCASelector, ReliefFSelector])
def test_neighbours_find_columns_that_tell_only_together(selector):
    features = np.random.default_rng(0).uniform(-1, 1, (300, 10))
    fitted = selector(keep=2).fit(features, features[:, 2] * features[:, 5] > 0)
    assert fitted.get_support(indices=True).tolist() == [2, 5]


def test_the_nca_loss_follows_its_definition_and_its_gradient_the_numerical_one():
    features, labels = telling_columns(40, 8)
    same, weights = labels[:, None] == labels, np.linspace(0.1, 0.6, 8)

    def defined(weights):
        distances = cdist(features * weights, features * weights, "sqeuclidean") + np.diag([np.inf] * 40)
        return 0.7 * weights @ weights - softmax(-distances, axis=1)[same].sum()

    loss, gradient = loss_and_gradient(weights, features, same, 0.7)
    assert loss == pytest.approx(defined(weights))
    assert gradient == pytest.approx(approx_fprime(weights, defined), abs=1e-4)


def test_relieff_agrees_with_skrebate():
    features, labels = telling_columns(80, 10)
    theirs = ReliefF(n_neighbors=5, n_jobs=1).fit(features, labels).feature_importances_
    assert ReliefFSelector(neighbours=5).fit(features, labels).scores_ == pytest.approx(theirs, abs=1e-5)


def test_mrmr_picks_in_the_order_of_a_plain_implementation():
    features, labels = telling_columns(160, 9)
    features[:, 1] = features[:, 3] + 0.3 * features[:, 1]
    binned = features.argsort(axis=0).argsort(axis=0).T // 20
    picked = []

    def merit(column):
        redundancy = [mutual_info_score(binned[column], binned[other]) for other in picked] or [1]
        return mutual_info_score(binned[column], labels) / np.mean(redundancy)

    while len(picked) < 9:
        picked.append(max(set(range(9)) - set(picked), key=merit))
    assert MRMRSelector().fit(features, labels).ranking_.argsort().tolist() == picked
    assert 7 in picked[:2]  # Not the second of the near-copies 1 and 3.
