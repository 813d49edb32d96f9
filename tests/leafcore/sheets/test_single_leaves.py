from dataclasses import replace

import cv2
import numpy as np
import pytest

import leafcore
from leafcore.extraction import measure_leaves
from leafcore.recipes import load_recipe
from tests.support.plants import SHOOT, Leaf, blade_mask, draw_grass, draw_shoot

pytestmark = pytest.mark.weights


@pytest.fixture(scope="module")
def measured():
    return measure_leaves(draw_shoot(pixels_per_mm=6), "sheet")


def overlaps(labels, leaves):
    """The IoU of each drawn leaf with the label of its own place in the order."""
    masks = [blade_mask(leaf, labels.shape) for leaf in leaves]
    return [(mask & (labels == n)).sum() / (mask | (labels == n)).sum() for n, mask in enumerate(masks, 1)]


def test_attached_blades_are_numbered_from_the_largest_without_their_stalks():
    labels = leafcore.find_leaves(draw_shoot(), "sheet")
    assert labels.shape == leafcore.segment(draw_shoot(), "sheet").shape
    assert labels.max() == len(SHOOT)
    assert min(overlaps(labels, SHOOT)) > 0.93


def test_their_sizes_in_the_original(measured):
    for found, drawn in zip(measured, SHOOT, strict=True):
        assert found.traits["area"] / 36 == pytest.approx(drawn.area, rel=0.02)
        assert found.traits["length"] / 6 == pytest.approx(drawn.length, rel=0.03)
        assert found.traits["width"] / 6 == pytest.approx(drawn.width, rel=0.03)
        # The stem covers the first two millimetres.
        assert found.traits["petiole_length"] / 6 == pytest.approx(drawn.petiole - 2, abs=2)
        assert cv2.contourArea(np.float32(found.outline)) == pytest.approx(found.traits["area"], rel=0.02)
        assert 0.5 < found.score <= 1


def test_a_blade_that_is_wider_than_long_is_measured_along_its_midrib():
    broad = Leaf(135 + 200j, -10, length=55, width=75, petiole=25)
    [found] = measure_leaves(draw_shoot([broad]), "sheet")
    assert (found.traits["length"] / 4, found.traits["width"] / 4) == pytest.approx((55, 75), rel=0.05)


def test_a_petiole_that_runs_under_another_blade_has_no_length():
    stalked, cover = Leaf(135 + 200j, 0, petiole=60), Leaf(160 + 250j, -90, 90, 40, petiole=1, shade=1.3)
    by_place = {
        leaf.traits["centre_x_px"] > 800: leaf
        for leaf in measure_leaves(draw_shoot([stalked, cover]), "sheet")
    }
    assert by_place[True].traits["petiole_length"] is None


def test_a_leaf_that_was_cut_off_is_left_out():
    labels = leafcore.find_leaves(draw_shoot([*SHOOT[:2], replace(SHOOT[2], kept=0.55)]), "sheet")
    assert labels.max() == 2
    assert min(overlaps(labels, SHOOT[:2])) > 0.93


def test_of_two_leaves_on_each_other_only_the_upper_is_whole():
    under, upper = SHOOT[2], replace(SHOOT[2], degrees=226, shade=1.3)
    labels = leafcore.find_leaves(draw_shoot([*SHOOT[:2], under, upper]), "sheet")
    assert labels.max() == 3
    assert min(overlaps(labels, [*SHOOT[:2], upper])) > 0.9


def test_a_leaf_that_the_frame_cuts_is_left_out():
    assert leafcore.find_leaves(draw_shoot(SHOOT[:2])[:, 260:], "sheet").max() == 1


def test_a_grass_has_none():
    assert leafcore.segment(draw_grass(), "sheet").any()
    assert measure_leaves(draw_grass(), "sheet") == []


def test_a_recipe_of_another_size_finds_the_same(tmp_path):
    (file := tmp_path / "large.toml").write_text('extends = "sheet"\nsize = 1600')
    labels = leafcore.find_leaves(draw_shoot(), load_recipe(file))
    assert len(labels) == 1600
    assert min(overlaps(labels, SHOOT)) > 0.93


@pytest.mark.parametrize("recipe", ["leaf", "ariyapadath2021", "diruberto2014", "sandalwood"])
def test_the_recipes_for_leaves_describe_a_cutout(measured, recipe):
    cutouts = [leaf.cutout for leaf in measured[:2]]
    one, other = leafcore.LeafFeatures(recipe, n_jobs=1).fit_transform(cutouts)
    assert np.isfinite([one, other]).all()
    assert (one != other).mean() > 0.5


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("file", "count"),
    [
        ("attached-leaves/images/Abies_bifolia.jpg", 0),
        ("rulers/15.jpg", 0),
        pytest.param("loose-leaves/LM_Validate_LowRes_1.jpg", 6, marks=pytest.mark.thorough),
    ],
)
def test_a_real_conifer_a_grass_and_loose_leaves(real_data, file, count):
    assert leafcore.find_leaves(real_data / file, "sheet").max() == count
