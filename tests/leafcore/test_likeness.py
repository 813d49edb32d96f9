import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from leafcore.likeness import LikenessIndex


def test_it_finds_nearly_all_of_the_exact_ten_nearest():
    random = np.random.default_rng(0)
    hidden = random.normal(size=(50, 30))[random.integers(50, size=4000)] + random.normal(size=(4000, 30))
    features = (hidden @ random.normal(size=(30, 200)) + random.normal(size=(4000, 200))).astype(np.float32)
    index = LikenessIndex(features[:500])
    for part in np.split(features, 4):
        index.add(part)
    points, among = index.likeness.points(features), np.arange(4000) % 2 == 1
    exact = 2 * NearestNeighbors().fit(points[among]).kneighbors(points[:200:2], 10)[1] + 1
    found = np.array([index.nearest(number, 10, among) for number in range(0, 200, 2)])
    assert np.mean([np.isin(*pair).mean() for pair in zip(exact, found, strict=True)]) >= 0.95


@pytest.mark.parametrize("features", [np.ones((1, 5)), np.ones((3, 5)), np.eye(2)])
def test_very_few_or_equal_images_are_no_fault(features):
    index = LikenessIndex(features := features.astype(np.float32))
    index.add(features)
    assert sorted(index.nearest(0, 10, np.ones(len(features), bool))) == list(range(len(features)))
