"""Centroid radii, Hu moments, shape ratios and the polar Fourier transform."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import measure

from leafcore.descriptors.centroid_radii import CentroidRadii
from leafcore.descriptors.hu_moments import HuMoments
from leafcore.descriptors.polar_fourier import PolarFourier
from leafcore.descriptors.shape_ratios import ShapeRatios
from tests.support.shapes import axes, blade, ellipse, specimen_of

UPRIGHT = specimen_of(blade(150))


def horseshoe():
    """Its centroid lies outside it, and some rays from there miss it."""
    along, across = axes(10)
    return (abs(np.hypot(along, across) - 150) < 30) & (along < 60)


@pytest.mark.parametrize(
    ("descriptor", "tolerance"),
    [
        (CentroidRadii(), {"abs": 0.03}),
        (HuMoments(), {"rel": 0.12, "abs": 1e-10}),
        (ShapeRatios(), {"abs": 0.02}),
        (PolarFourier(), {"abs": 0.02}),
    ],
)
@given(st.floats(110, 165), st.floats(0, 360), st.tuples(st.floats(-15, 15), st.floats(-15, 15)))
def test_rotation_scale_and_position_change_nothing(descriptor, tolerance, radius, degrees, shift):
    moved = descriptor.describe(specimen_of(blade(radius, degrees, shift)))
    assert moved == pytest.approx(descriptor.describe(UPRIGHT), **tolerance)


def test_radii_of_an_ellipse_follow_its_polar_equation():
    turns = np.radians(np.arange(0, 360, 10))
    expected = 80 / np.hypot(80 * np.cos(turns), 220 * np.sin(turns))
    radii = CentroidRadii().describe(specimen_of(ellipse(220, 80, 37)))
    assert radii == pytest.approx(expected, abs=0.04)


def test_rays_take_the_far_side_of_a_horseshoe_and_are_zero_through_its_gap():
    radii = CentroidRadii().describe(specimen_of(horseshoe()))
    assert 5 <= np.count_nonzero(radii == 0) <= 12
    assert radii[radii > 0].min() > 0.45  # Its inner edge comes within 0.3.


def test_hu_moments_agree_with_scikit_image():
    central = measure.moments_central(UPRIGHT.mask.T.astype(float))
    expected = measure.moments_hu(measure.moments_normalized(central))
    assert HuMoments().describe(UPRIGHT) == pytest.approx(expected, rel=1e-6, abs=0)


def test_slimness_and_dispersion_of_an_ellipse_come_in_the_order_asked():
    ratios = ShapeRatios(ratios=["dispersion", "slimness"])
    assert ratios.describe(specimen_of(ellipse(200, 80, 65))) == pytest.approx([2.5, 0.4], rel=0.01)


def test_a_disc_has_no_angular_frequencies_and_radial_ones_of_one_over_pi_k():
    magnitudes = PolarFourier().describe(specimen_of(ellipse(200, 200))).reshape(5, 7)
    assert magnitudes[:, 0] == pytest.approx([1, *(1 / (np.pi * np.arange(1, 5)))], abs=0.005)
    assert magnitudes[:, 1:].max() < 0.005


@pytest.mark.parametrize("mask", [UPRIGHT.mask, horseshoe()])
def test_the_polar_transform_along_the_outline_equals_the_sum_over_pixels(mask):
    y, x = np.nonzero(mask)
    points = x - x.mean() + 1j * (y - y.mean())
    reach = abs(points).max()
    along = np.exp(-2j * np.pi * np.outer(range(5), abs(points) / reach))
    expected = abs(along @ np.exp(-1j * np.outer(np.angle(points), range(7)))).ravel() / len(points)
    expected[0] = len(points) / (np.pi * reach**2)
    assert PolarFourier().describe(specimen_of(mask)) == pytest.approx(expected, abs=0.01)
