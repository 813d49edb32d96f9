"""Several leaves in one image, and one leaf in several parts."""

import csv

import cv2
import numpy as np
import pytest

import leafcore
from leafcore.extraction import extract, measure_traits
from leafcore.images.drawing import SPECIES
from leafcore.recipes import load_recipe
from leafcore.shape.outline import trace
from tests.support.leaves import A, B, C
from tests.support.models import trained
from tests.support.staging import PAPERS, Scene, drawn, jpeg, laid_out, overlap, stage

SERRATE, ENTIRE, LINEAR, CORDATE, LOBED, PALMATE, TRIFID, PINNATE = SPECIES
LEAF = load_recipe("leaf")


def matched(labels, truth):
    """For each true leaf, its best overlap with one that was found."""
    found = [labels == number for number in range(1, labels.max() + 1)]
    return [max(overlap(leaf, truth == number) for leaf in found) for number in range(1, truth.max() + 1)]


@pytest.mark.parametrize("paper", ["white", "black", "blue"])
@pytest.mark.parametrize("gap", [8, 40, 200])
def test_each_leaf_gets_a_number(gap, paper):
    image, truth = laid_out([SERRATE, ENTIRE, CORDATE], gap, PAPERS[paper])
    labels = leafcore.find_leaves(jpeg(image))
    assert labels.max() == 3
    assert min(matched(labels, truth)) > 0.9
    assert np.array_equal(labels > 0, leafcore.segment(jpeg(image)))


@pytest.mark.parametrize("shadow", [0, 0.3])
def test_leaves_that_touch_flank_to_flank_are_parted(shadow):
    rgb, mask = drawn(ENTIRE)
    upright = np.degrees(np.angle(trace(mask).unit)) + 90
    image, leaf = stage(rgb, mask, Scene(angle=upright, shadow=shadow, span=0.85, size=(800, 600)))
    step = np.ptp(np.flatnonzero(leaf.any(axis=0))) - 12
    left, right = (np.roll(leaf, shift, axis=1) for shift in (-step // 2, step // 2))
    both = np.roll(image, -step // 2, axis=1)
    both[right] = np.roll(image, step // 2, axis=1)[right] * 0.85
    assert cv2.connectedComponents((left | right).view(np.uint8))[0] == 2
    assert min(matched(leafcore.find_leaves(both), np.maximum(left, 2 * right))) > 0.9


@pytest.mark.parametrize("species", [PALMATE, TRIFID, PINNATE])
def test_compound_leaves_stay_whole_beside_each_other(species):
    image, truth = laid_out([species] * 2, gap=30)
    labels = leafcore.find_leaves(image)
    assert labels.max() == 2
    assert min(matched(labels, truth)) > 0.9


def test_traits_have_a_row_for_each_in_the_order_of_their_numbers():
    image, truth = laid_out([LINEAR, CORDATE, SERRATE], gap=20)
    labels, rows = leafcore.find_leaves(image), measure_traits(image, "leaf")
    areas = sorted(np.bincount(truth.ravel())[1:], reverse=True)
    assert [row["area"] for row in rows] == pytest.approx(areas, rel=0.03)
    scale = len(labels) / len(image)
    assert [labels[int(row["centre_y_px"] * scale), int(row["centre_x_px"] * scale)] for row in rows] == [
        1,
        2,
        3,
    ]


@pytest.mark.parametrize("given", ["mask", "alpha"])
def test_a_users_mask_and_a_cut_out_are_divided_too(given):
    image, truth = laid_out([ENTIRE, SERRATE], gap=30)
    arguments = (
        (image, "leaf", truth > 0)
        if given == "mask"
        else (np.dstack([image, (truth > 0) * np.uint8(255)]), "leaf")
    )
    areas = sorted(np.bincount(truth.ravel())[1:], reverse=True)
    assert [row["area"] for row in measure_traits(*arguments)] == pytest.approx(areas, rel=0.03)


def test_crumbs_and_a_square_cut_for_scale_are_no_leaves():
    image, truth = laid_out([ENTIRE, ENTIRE], gap=160)
    middle = np.flatnonzero(~truth.any(axis=0)[100:]).min() + 130
    image[40:110, middle : middle + 70] = image[200:205, middle : middle + 6] = (50, 110, 60)
    assert leafcore.find_leaves(image).max() == 2


def test_an_image_is_described_by_its_largest_leaf_alone():
    image, truth = laid_out([A, B], gap=25, size=256)
    larger = [A, B][np.bincount(truth.ravel())[1:].argmax()]
    [both] = extract([image], LEAF)
    alone = leafcore.LeafFeatures().transform(
        [drawn(species, seed, 256)[0] for seed, species in enumerate([A, B])]
    )
    distances = np.linalg.norm(alone - both.features, axis=1)
    assert len(both.leaves) == 2
    assert [A, B][distances.argmin()] == larger
    assert distances.min() < 0.3 * distances.max()


def test_a_small_leaf_in_a_large_file_is_described_with_all_its_pixels():
    rgb, _ = drawn(SERRATE, 0, 500)
    frame = cv2.copyMakeBorder(rgb, 900, 1000, 1500, 1200, cv2.BORDER_REPLICATE)
    reduced = cv2.resize(frame, (800, 600), interpolation=cv2.INTER_AREA)
    near, far, without_detail = leafcore.LeafFeatures().transform([rgb, frame, reduced])
    assert np.linalg.norm(far - near) < 0.3 * np.linalg.norm(without_detail - near)


@pytest.mark.parametrize(("species", "answer"), [([A, A, A], A), ([C, B, C], C)])
def test_all_leaves_have_a_say_in_the_answer(species, answer):
    [found] = trained().identify(jpeg(laid_out(species, gap=20, size=256)[0]), top=2, keep_known=1)
    assert (found.species, len(found.top)) == (answer, 2)
    assert ("leaves_disagree" in found.flags) == (len(set(species)) > 1)
    assert found.confidence == pytest.approx(species.count(answer) / 3, abs=0.1)


@pytest.mark.real_data
def test_scanned_leaves_have_their_published_areas(real_data):
    with (real_data / "flatbed/areas.csv").open() as table:
        published = list(csv.DictReader(table))
    for file in {row["file"] for row in published}:
        areas = sorted(
            row["area"] * (2.54 / 100) ** 2 for row in measure_traits(real_data / "flatbed" / file, "leaf")
        )
        expected = sorted(float(row["area_cm2"]) for row in published if row["file"] == file)
        assert areas == pytest.approx(expected, rel=0.025)


@pytest.mark.real_data
@pytest.mark.parametrize(("file", "count"), [("flax_leaves.jpg", 15), ("la_leaves.jpg", 5)])
def test_photographed_leaves_are_counted(real_data, file, count):
    assert leafcore.find_leaves(real_data / "flatbed" / file).max() == count
