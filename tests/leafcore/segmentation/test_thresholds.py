import numpy as np
import pytest

from leafcore.errors import ImageError
from leafcore.images.decoding import decode
from leafcore.segmentation.fixed_threshold import FixedThreshold
from leafcore.segmentation.histogram_valley import HistogramValley, valley
from leafcore.segmentation.whole_frame import WholeFrame
from tests.support.shapes import blade, ellipse

LEAF = blade(120, 30)


def picture_of(grey):
    return decode(np.dstack([grey] * 3).astype(np.uint8), 500)


@pytest.mark.parametrize("segmenter", [FixedThreshold(), HistogramValley()])
def test_holes_are_filled_and_only_sizeable_neighbours_are_counted(segmenter):
    grey = np.where(LEAF & ~ellipse(20, 10), 90, 250)
    grey[5:15, 5:15] = grey[420:490, 420:490] = 90
    found = segmenter.segment(picture_of(grey))
    assert np.array_equal(found.mask, LEAF)
    assert (found.count, found.left_out) == (1, 1)


def test_the_fixed_threshold_lies_between_234_and_235():
    assert np.array_equal(FixedThreshold().segment(picture_of(np.where(LEAF, 234, 235))).mask, LEAF)


def test_a_dark_background_is_refused_by_the_fixed_threshold_with_advice():
    with pytest.raises(ImageError, match="recipe 'leaf'"):
        FixedThreshold().segment(picture_of(np.where(LEAF, 60, 200)))


@pytest.mark.parametrize(("leaf", "background"), [(60, 150), (220, 20)])
def test_the_valley_adapts_to_the_background(leaf, background):
    noise = np.random.default_rng(0).integers(-12, 13, LEAF.shape)
    found = HistogramValley().segment(picture_of(np.where(LEAF, leaf, background) + noise))
    assert np.array_equal(found.mask, LEAF)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [([9, 4, 2, 3, 1, 8, 7], 4), ([0, 5, 0, 0, 0, 90, 99], 3), ([1, 0, 7, 7, 3, 9], 4)],
)
def test_the_valley_is_the_lowest_bin_between_the_two_highest_peaks(counts, expected):
    assert valley(np.array(counts)) == expected


def test_the_whole_frame_is_taken_as_it_is():
    assert WholeFrame().segment(picture_of(np.where(LEAF, 90, 250))).mask.all()
