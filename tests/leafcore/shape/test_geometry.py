import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ellipe
from skimage.measure import regionprops

from leafcore.errors import ImageError
from leafcore.shape.geometry import RATIOS, measure_geometry
from tests.support.shapes import axes, blade, ellipse, rectangle

ANGLES = st.floats(0, 180)


@given(st.floats(100, 220), st.floats(0.6, 1), ANGLES)
def test_an_ellipse_measures_within_one_percent_at_any_angle(a, flattening, degrees):
    b = a * flattening
    sizes = measure_geometry(ellipse(a, b, degrees))
    perimeter = 4 * a * ellipe(1 - flattening**2)
    assert [sizes.area, sizes.convex_area] == pytest.approx([np.pi * a * b] * 2, rel=0.01)
    assert [sizes.perimeter, sizes.convex_perimeter] == pytest.approx([perimeter] * 2, rel=0.01)
    assert [sizes.length, sizes.width] == pytest.approx([2 * a, 2 * b], rel=0.01)
    assert [sizes.longest_radius, sizes.shortest_radius] == pytest.approx([a, b], rel=0.01)


@given(st.sampled_from([(300, 120), (250, 250)]), ANGLES)
def test_a_rectangle_measures_within_one_percent_at_any_angle(sides, degrees):
    sizes = measure_geometry(rectangle(*sides, degrees))
    assert sizes.perimeter == pytest.approx(2 * sum(sides), rel=0.01)
    assert [sizes.length, sizes.width, sizes.box_length, sizes.box_width] == pytest.approx(
        sides * 2, rel=0.01
    )


def test_a_pointed_shape_is_measured_from_tip_to_tip_though_its_smallest_box_lies_askew():
    along, across = axes(25)
    sizes = measure_geometry(abs(along) / 200 + abs(across) / 100 <= 1)
    assert [sizes.length, sizes.width] == pytest.approx([400, 200], rel=0.01)
    assert sizes.box_length < 370


def test_ratios_of_a_rectangle_follow_from_its_sides():
    expected = {
        "elongation": 0.6,
        "rectangularity": 1,
        "solidity": 1,
        "eccentricity": np.sqrt(1 - 0.4**2),
        "compactness": 4 * np.pi * 36_000 / 840**2,
        "roundness": 4 * np.pi * 36_000 / 840**2,
        "convexity": 1,
        "sphericity": 60 / np.hypot(150, 60),
    }
    assert measure_geometry(rectangle(300, 120, 30)).ratios() == pytest.approx(expected, abs=0.012)


def test_ratios_of_a_cross_show_its_hollows():
    ratios = measure_geometry(rectangle(300, 100, 20) | rectangle(100, 300, 20)).ratios()
    hull = 400 * (1 + np.sqrt(2))
    assert ratios["solidity"] == pytest.approx(5 / 7, rel=0.01)
    assert ratios["convexity"] == pytest.approx(hull / 1200, rel=0.015)
    assert ratios["roundness"] == pytest.approx(4 * np.pi * 50_000 / hull**2, rel=0.015)


def test_a_lobed_shape_agrees_with_scikit_image():
    mask = blade(160, 33)
    sizes, (region,) = measure_geometry(mask), regionprops(mask.astype(int))
    assert sizes.eccentricity == pytest.approx(region.eccentricity, rel=1e-4)
    assert sizes.convex_area == pytest.approx(region.area_convex, rel=0.01)
    assert sizes.perimeter == pytest.approx(region.perimeter_crofton, rel=0.02)


@pytest.mark.parametrize("mask", [np.ones((1, 1), bool), np.ones((1, 80), bool), np.eye(80, dtype=bool)])
def test_points_and_lines_have_positive_sizes_and_ratios_in_range(mask):
    sizes = measure_geometry(mask)
    assert min(value for name, value in vars(sizes).items() if name != "eccentricity") > 0
    assert list(sizes.ratios()) == list(RATIOS)
    assert all(0 <= ratio <= 1 for ratio in sizes.ratios().values())


def test_an_empty_mask_is_refused():
    with pytest.raises(ImageError, match="empty"):
        measure_geometry(np.zeros((9, 9), bool))
