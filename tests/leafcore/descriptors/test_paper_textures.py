"""LBP, GIST, PHOG and HOG."""

import cv2
import numpy as np
import pytest
from scipy import ndimage
from skimage import feature

from leafcore.descriptors.gist import FREQUENCIES, GIST, MARGIN, SIDE, even_contrast, gabor_gains
from leafcore.descriptors.hog import HOG
from leafcore.descriptors.lbp import LBP, binary_patterns
from leafcore.descriptors.phog import PHOG, canny
from tests.support.shapes import axes, blade, grey_specimen, specimen_of

GREY = cv2.resize(specimen_of(blade(170, 20)).grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def test_a_pattern_reads_clockwise_from_the_upper_left_and_ties_count():
    grey = np.array([[5, 0, 0], [0, 5, 9], [7, 0, 0]], np.uint8)
    assert binary_patterns(grey)[1, 1] == 0b01001001


def test_patterns_agree_with_scikit_image_on_the_neighbours_that_it_does_not_interpolate():
    ours = binary_patterns(GREY)[1:-1, 1:-1]
    theirs = feature.local_binary_pattern(GREY, 4, 1).astype(int)[1:-1, 1:-1]
    for their_bit, our_bit in enumerate([3, 1, 7, 5]):
        assert np.array_equal(ours >> our_bit & 1, theirs >> their_bit & 1)


def test_patterns_are_counted_inside_the_mask():
    leaf = specimen_of(blade(60))
    codes = binary_patterns(leaf.grey)[leaf.mask]
    assert LBP().describe(leaf) == pytest.approx(np.bincount(codes, minlength=256) / len(codes))


def test_gist_agrees_with_filtering_at_every_pixel():
    spectrum = np.fft.fft2(np.pad(even_contrast(GREY), MARGIN, "symmetric"))
    gains = np.concatenate([gabor_gains(frequency) for frequency in FREQUENCIES])
    strength = abs(np.fft.ifft2(spectrum * gains))[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
    expected = strength.reshape(32, 4, 50, 4, 50).mean(axis=(2, 4)).ravel()
    ours = GIST().describe(grey_specimen(GREY))
    assert np.linalg.norm(ours - expected) < 0.02 * np.linalg.norm(expected)


def test_contrast_is_evened_by_gaussian_blurs():
    sigma = SIDE * np.sqrt(np.log(2) / 2) / (4 * np.pi)
    detail = np.log1p(GREY.astype(float))
    detail -= ndimage.gaussian_filter(detail, sigma, truncate=6)
    expected = detail / (0.2 + np.sqrt(ndimage.gaussian_filter(detail**2, sigma, truncate=6)))
    assert even_contrast(GREY) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(("scale", "orientation"), [(0, 0), (1, 3), (2, 4), (3, 6)])
def test_a_grating_excites_the_filter_of_its_frequency_and_direction(scale, orientation):
    along, _ = axes(22.5 * orientation, SIDE)
    grating = 128 + 40 * np.cos(2 * np.pi * FREQUENCIES[scale] * along)
    responses = GIST().describe(grey_specimen(grating)).reshape(4, 8, 16).mean(axis=2)
    assert np.unravel_index(responses.argmax(), (4, 8)) == (scale, orientation)


def test_edges_lie_within_a_pixel_of_those_of_scikit_image():
    grey = np.where(blade(150, 20), 60, 240).astype(np.uint8)
    ours, theirs = canny(grey), feature.canny(grey, 2**0.5, mode="reflect")
    assert ours.sum() == pytest.approx(theirs.sum(), rel=0.15)
    assert ndimage.distance_transform_edt(~theirs)[ours].max() <= 1


@pytest.mark.parametrize(("above", "below"), [(0, 200), (200, 0)])
def test_a_step_up_or_down_falls_in_one_direction_of_the_cells_that_it_crosses(above, below):
    grey = np.full((SIDE, SIDE), above)
    grey[60:] = below
    levels = np.split(PHOG().describe(grey_specimen(grey)), [8, 40, 168])
    for level, side, row in zip(levels, (1, 2, 4, 8), (0, 0, 1, 2), strict=True):
        expected = np.zeros((side, side, 8))
        expected[row, :, 4] = 1 / (4 * side)
        assert level == pytest.approx(expected.ravel())


def test_hog_agrees_with_scikit_image():
    grey = GREY[30:158, 40:104]
    expected = feature.hog(grey.astype(float), cells_per_block=(2, 2))
    assert HOG().describe(grey_specimen(grey)) == pytest.approx(expected, abs=1e-5)
