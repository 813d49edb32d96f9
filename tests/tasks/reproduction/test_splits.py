import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from leafflow_tasks.reproduction.splits import Protocol


def sizes(division, labels):
    parts = division.train, division.validation, division.test
    return [np.bincount(labels[part], minlength=labels.max() + 1).tolist() for part in parts]


def divided(protocol, counts, seed=0, per_species=None):
    labels = np.repeat(np.arange(len(counts)), counts)
    return sizes(protocol.divide(labels, np.arange(len(labels)), seed, per_species), labels)


def test_shares_hold_within_each_species():
    assert divided(Protocol(0.15, 0.15), [100, 40]) == [[70, 28], [15, 6], [15, 6]]


def test_a_count_is_tested_but_never_over_half_and_training_is_capped():
    assert divided(Protocol(10, most_training=40), [77, 30, 8]) == [[40, 20, 4], [0, 0, 0], [10, 10, 4]]


def test_only_so_many_images_of_a_species_take_part():
    assert divided(Protocol(0.2), [77, 30], per_species=50) == [[40, 24], [0, 0], [10, 6]]


def test_two_images_are_one_to_learn_and_one_to_test():
    assert divided(Protocol(0.15, 0.15), [2, 3]) == [[1, 1], [0, 1], [1, 1]]


def test_the_seed_alone_decides():
    labels, groups = np.arange(60) % 3, np.arange(60)
    first, again, other = (Protocol(0.2).divide(labels, groups, seed).test.tolist() for seed in (1, 1, 2))
    assert first == again != other


@given(
    st.lists(st.lists(st.integers(1, 9), min_size=2, max_size=8), min_size=2, max_size=4),
    st.sampled_from([Protocol(0.15, 0.15), Protocol(0.5), Protocol(1), Protocol(10, most_training=4)]),
    st.sampled_from([None, 5]),
    st.integers(0, 99),
)
def test_no_specimen_is_on_two_sides_and_every_species_is_learned_and_tested(leaves, protocol, limit, seed):
    labels = np.repeat(np.arange(len(leaves)), list(map(sum, leaves)))
    counts = np.concatenate(leaves)
    groups = np.repeat(np.arange(len(counts)), counts)
    division = protocol.divide(labels, groups, seed, limit)
    sides = [set(groups[part]) for part in (division.train, division.validation, division.test)]
    assert sum(map(len, sides)) == len(set.union(*sides))
    train, _, test = sizes(division, labels)
    assert min(train + test) >= 1
