import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from leafcore.sampling import assign_folds, stratified_sample


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 25)), min_size=1, max_size=80))
def test_a_group_is_never_split_and_no_fold_is_empty(rows):
    labels, groups = np.array(rows).T
    folds = assign_folds(labels, groups, 5)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert set(folds) == set(range(min(5, len(set(groups)))))


@given(st.lists(st.integers(0, 5), min_size=5, max_size=80), st.integers(0, 9))
def test_each_class_is_spread_evenly(labels, seed):
    labels = np.array(labels)
    folds = assign_folds(labels, np.arange(len(labels)), 5, seed)
    for label in set(labels):
        assert np.ptp(np.bincount(folds[labels == label], minlength=5)) <= 1


def test_a_sample_keeps_rare_classes_whole():
    labels = np.repeat([0, 1, 2], [100, 3, 50])
    assert np.bincount(labels[stratified_sample(labels, 43)]).tolist() == [20, 3, 20]
