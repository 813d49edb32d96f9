"""The default recipe: what its values may not depend on, and what they are."""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.feature import local_binary_pattern

import leafcore
from leafcore.errors import ImageError
from leafcore.extraction import extract
from leafcore.images.drawing import SPECIES, draw_leaf
from leafcore.recipes import load_recipe
from tests.support.shapes import axes, blade, ellipse, on_white, specimen_of, texture
from tests.support.staging import PAPERS, Scene, drawn, jpeg, phone_scene, stage

LEAF = load_recipe("leaf")
RELEASED = Path(__file__).with_name("leaf_values.json")


def features(image, mask=None):
    result = next(extract([image], LEAF, [mask]))
    if isinstance(result, ImageError):
        raise result
    return result.features


def by_name(image, mask=None):
    return dict(zip(LEAF.columns, features(image, mask), strict=True))


@pytest.fixture(scope="module")
def collection():
    leaves = [draw_leaf(species, seed) for species in SPECIES for seed in range(10, 16)]
    return leafcore.LeafFeatures().transform(leaves), np.repeat(SPECIES, 6)


def changes(collection, first, second):
    """For each descriptor, how far its values moved, as a share of the usual distance between two leaves."""
    spread = collection[0].var(axis=0)
    moved = np.square(first - second)
    return {key: np.sqrt(moved[span].sum() / (2 * spread[span].sum())) for key, span in LEAF.spans.items()}


@given(st.sampled_from(SPECIES), st.floats(0, 360))
def test_turning_the_leaf_changes_little(collection, species, degrees):
    first, second = (stage(*drawn(species), Scene(angle=a, noise=0, span=0.9))[0] for a in (17, degrees))
    moved = list(changes(collection, features(first), features(second)).values())
    assert np.mean(moved) < 0.25
    assert max(moved) < 0.75


@pytest.mark.parametrize("species", SPECIES)
@pytest.mark.parametrize("turn", [np.rot90, np.fliplr])
def test_exact_turns_and_mirroring_change_less(collection, species, turn):
    rgb, _ = drawn(species)
    assert max(changes(collection, features(rgb), features(turn(rgb))).values()) < 0.3


@given(st.sampled_from(SPECIES), st.integers(450, 1800))
def test_resolution_changes_little(collection, species, side):
    rgb = draw_leaf(species, 0, 800)
    resized = cv2.resize(rgb, (side, side), interpolation=cv2.INTER_AREA if side < 800 else cv2.INTER_CUBIC)
    assert max(changes(collection, features(rgb), features(resized)).values()) < 0.45


@given(st.sampled_from(SPECIES), st.sampled_from([200, 512, 800]), st.integers(0, 99))
def test_the_background_contributes_nothing(species, size, seed):
    rgb, mask = drawn(species, seed, size)
    clutter = np.random.default_rng(seed).integers(0, 256, rgb.shape, np.uint8)
    assert np.array_equal(features(rgb, mask), features(np.where(mask[..., None], rgb, clutter), mask))


def test_a_model_of_scans_names_phone_photographs(collection):
    random = np.random.default_rng(0)
    photographs = [
        jpeg(stage(*drawn(species), phone_scene(PAPERS[paper], random, (800, 600)))[0])
        for species in SPECIES
        for paper in ("white", "blue")
    ]
    model = leafcore.make_classifier("lda").fit(*collection)
    assert (
        model.predict(leafcore.LeafFeatures().transform(photographs)).tolist()
        == np.repeat(SPECIES, 2).tolist()
    )


def test_a_users_mask_decides_what_is_measured():
    (left, left_mask), (right, right_mask) = drawn(SPECIES[0], 0, 400), drawn(SPECIES[3], 0, 400)
    both, nothing = np.hstack([left, right]), np.zeros_like(left_mask)
    assert np.array_equal(features(both, np.hstack([left_mask, nothing])), features(left, left_mask))
    assert np.array_equal(features(both, np.hstack([nothing, right_mask])), features(right, right_mask))


def test_a_silhouette_has_no_texture():
    first, second = (features(drawn(species)[1]) for species in SPECIES[:2])
    for key in ("blade_patterns", "relief", "venation", "midrib"):
        assert np.array_equal(first[LEAF.spans[key]], second[LEAF.spans[key]])


def test_patterns_agree_with_scikit_image():
    specimen = specimen_of(ellipse(200, 120))
    # They interpolate the diagonal neighbours at 2.12 pixels, where we take the pixels at 2.
    light, inside = specimen.surface.levels[1]
    theirs = local_binary_pattern(np.rint(light * 1e6).astype(int), 8, 3, "uniform")[inside > 0]
    ours = LEAF.descriptors["blade_patterns"].describe(specimen).reshape(4, 4, 10)[1, 1] ** 2
    assert ours == pytest.approx(np.bincount(theirs.astype(int), minlength=10) / len(theirs), abs=0.05)


@pytest.mark.parametrize("degrees", [30, 45, 60])
def test_venation_reads_the_angle_of_side_veins(degrees):
    along, across = axes(20)
    phase = along * np.sin(np.radians(degrees)) - abs(across) * np.cos(np.radians(degrees))
    mask = ellipse(220, 120, 20)
    values = by_name(np.where(mask, 120 - 60 * (phase % 24 < 3), 255).astype(np.uint8), mask)
    cosine, sine = (values[f"venation_{measure}_s1_dark_outer"] for measure in ("across", "slant"))
    assert np.degrees(np.arctan2(sine, -cosine)) / 2 == pytest.approx(degrees, abs=4)


def test_colour_pairs_share_a_leaf_out_among_its_colours():
    mask = ellipse(220, 120)
    along, _ = axes()
    image = np.where(along[..., None] < 0, (40, 120, 40), (200, 60, 40)).astype(np.uint8)
    shares = features(image, mask)[LEAF.spans["colour_pairs"]][: 8 * 7].reshape(8, 7) ** 2
    assert shares.sum(axis=0)[[0, -1]] == pytest.approx([0.5, 0.5], abs=0.02)


def test_the_margin_counts_teeth():
    along, across = axes()
    mask = np.hypot(along, across) < 200 + 3 * np.cos(50 * np.arctan2(across, along))
    waves = {name: value for name, value in by_name(on_white(mask), mask).items() if "waves" in name}
    assert max(waves, key=waves.get) == "margin_waves45"


@given(st.integers(1, 60), st.integers(1, 700), st.sampled_from([0.3, 0.6, 0.95, 1]), st.integers(0, 99))
def test_any_mask_gives_finite_values_or_a_plain_error(height, width, density, seed):
    mask = np.pad(np.random.default_rng(seed).random((height, width)) < density, 2)
    result = next(extract([texture(*mask.shape)], LEAF, [mask]))
    assert str(result).startswith("no leaf found") or np.isfinite(result.features).all()


@pytest.mark.parametrize("colour", [0, 255])
@pytest.mark.parametrize(
    "mask",
    [
        np.ones((300, 200), bool),
        ellipse(90, 90),
        ellipse(200, 200) & ~ellipse(195, 195),
        ellipse(240, 1.6, 30),
    ],
    ids=["frame", "disc", "ring", "hair"],
)
def test_degenerate_shapes_are_measured(mask, colour):
    assert np.isfinite(features(np.full((*mask.shape, 3), colour, np.uint8), mask)).all()


@pytest.mark.parametrize("box", [np.s_[9, 9], np.s_[9:12, 9:12]], ids=["dot", "speck"])
def test_a_speck_is_an_error(box):
    mask = np.zeros((100, 100), bool)
    mask[box] = True
    with pytest.raises(ImageError, match="only a few pixels"):
        features(texture(100, 100), mask)


@pytest.mark.parametrize("box", [np.s_[9, 5:90], np.s_[9:11, 9:16]], ids=["hair", "spruce"])
def test_a_needle_of_a_few_pixels_is_measured(box):
    mask = np.zeros((100, 100), bool)
    mask[box] = True
    assert by_name(texture(100, 100), mask)["blade_form_length"] > 0.4


def test_extraction_loads_nothing_slow():
    script = (
        "import sys; from leafcore import extraction, recipes; from leafcore.images import drawing;"
        "leaf = drawing.draw_leaf(drawing.SPECIES[0], 0);"
        "next(extraction.extract([leaf], recipes.load_recipe('leaf'))).features;"
        "print(*{'scipy', 'sklearn', 'skimage', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def current_values():
    """Every seventh value of each descriptor, on a stalked leaf that is the same on every machine."""
    along, across = axes(25)
    mask = blade(170, 25) | ((along < 0) & (along > -240) & (abs(across) < 4))
    values = features(on_white(mask)).astype(float)
    return {key: values[span][::7].round(3).tolist() for key, span in LEAF.spans.items()}


def drifted(current):
    """The descriptors whose values are not the released ones."""
    released = json.loads(RELEASED.read_text())
    # Another CPU may round a pixel the other way, which shifts the sampled points.
    return [
        key
        for key in LEAF.descriptors
        if np.linalg.norm(np.subtract(current[key], released[key])) > 0.02 * np.linalg.norm(released[key])
    ]


def test_released_values_have_not_changed():
    assert drifted(current_values()) == []


@pytest.mark.parametrize("key", LEAF.descriptors)
def test_the_pin_notices_a_change_of_three_percent(key):
    values = current_values()
    assert drifted(values | {key: np.multiply(values[key], 1.03)}) == [key]


if __name__ == "__main__":
    RELEASED.write_text(json.dumps(current_values()).replace("], ", "],\n") + "\n")
