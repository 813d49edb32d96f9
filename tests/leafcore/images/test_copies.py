import io

import numpy as np
import pytest
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from benchmarks.protocol import load_set
from leafcore.extraction import find_mask
from leafcore.images.copies import SIGNATURE_BYTES, near_duplicates, signature
from leafcore.images.decoding import decode
from leafcore.images.drawing import SPECIES, draw_leaf, draw_mask
from leafcore.recipes import load_recipe
from tests.support.staging import PAPERS, Scene, drawn, stage, surround

COPIES = {
    "saved again": (1, "JPEG", {"quality": 40}),
    "halved": (0.5, "JPEG", {}),
    "enlarged": (1.7, "WEBP", {"method": 0}),
    "TIFF": (1, "TIFF", {}),
}


def copy_of(image, kind):
    scale, file_format, settings = COPIES[kind]
    original, file = Image.fromarray(decode(image, 1600).rgb), io.BytesIO()
    original.resize([round(scale * side) for side in original.size]).save(file, file_format, **settings)
    return file.getvalue()


def pairs(images, recipe="leaf"):
    segmented = (find_mask(image, load_recipe(recipe)) for image in images)
    rows = np.array(
        [np.frombuffer(signature(picture, found.labels == 1), np.uint8) for picture, found in segmented]
    )
    return {tuple(sorted(pair)) for pair in near_duplicates(rows).tolist()}


@pytest.mark.parametrize("kind", COPIES)
def test_copies_are_joined_to_their_originals_alone(kind):
    leaves = [draw_leaf(species, seed, 320) for species in SPECIES for seed in range(3)]
    copies = [copy_of(leaf, kind) for leaf in leaves[::3]]
    assert pairs(leaves + copies) == {(3 * index, len(leaves) + index) for index in range(len(copies))}


def test_narrow_silhouettes_of_one_species_stay_apart():
    assert pairs([draw_mask(SPECIES[2], seed, 200) for seed in range(150)]) == set()


def test_small_leaves_before_one_striking_backdrop_are_not_chained():
    scene = Scene(PAPERS["white"], span=0.4, size=(240, 180))
    staged = [stage(*drawn(SPECIES[2], seed, 128), scene, seed) for seed in range(40)]
    images = [surround(*pair, (20, 20, 20), (30, 30, 30, 30))[0] for pair in staged]
    found = pairs([*images, copy_of(images[7], "saved again")])
    assert (7, 40) in found
    groups = connected_components(coo_array((np.ones(len(found)), np.transpose(list(found))), (41, 41)))[1]
    assert np.bincount(groups).max() <= 4


def test_many_copies_of_one_photograph_are_all_joined():
    found = pairs([draw_leaf(SPECIES[0], 0, 128)] * 30)
    assert {row for pair in found for row in pair} == set(range(30))


def test_one_image_or_two():
    leaf = draw_leaf(SPECIES[0], 0, 256)
    assert pairs([leaf]) == set()
    assert pairs([leaf, copy_of(leaf, "halved")]) == {(0, 1)}


@pytest.mark.parametrize("in_a_tree", [True, False])
def test_planted_copies_are_found_among_many_rows(in_a_tree, monkeypatch):
    monkeypatch.setattr("leafcore.images.copies._MOST_IN_A_TREE", 6_000 * in_a_tree)
    random = np.random.default_rng(0)
    rows = random.normal(0, 30, (6_000, SIGNATURE_BYTES))
    rows[-100:] = rows[:100] + random.normal(0, 1, (100, SIGNATURE_BYTES))
    found = near_duplicates(rows.clip(-127, 127).astype(np.int8).view(np.uint8))
    assert {tuple(sorted(pair)) for pair in found.tolist()} == {(row, 5_900 + row) for row in range(100)}


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["swedish", "uci", "silhouettes", "viola-sheets"])
def test_real_copies_are_joined_and_real_neighbours_are_not(real_data, name):
    paths = load_set(real_data / name)[0][-48:]
    copies = [copy_of(path, kind) for path, kind in zip(paths, COPIES, strict=False)]
    assert pairs(paths + copies, "sheet" if "sheets" in name else "leaf") == {
        (index, len(paths) + index) for index in range(len(copies))
    }


@pytest.mark.parametrize("pose", list(Image.Transpose), ids=lambda pose: pose.name)
def test_turned_and_mirrored_copies_are_joined_to_their_originals_alone(pose):
    leaves = [draw_leaf(species, seed, 320)[10:-10] for species in SPECIES for seed in range(3)]
    copies = [
        copy_of(np.asarray(Image.fromarray(leaf).transpose(pose)), "saved again") for leaf in leaves[::3]
    ]
    assert pairs(leaves + copies) == {(3 * index, len(leaves) + index) for index in range(len(copies))}


@pytest.mark.parametrize("corners", ["black", "white"])
@pytest.mark.parametrize("degrees", [7, 45, 200])
def test_copies_turned_by_any_angle_are_joined_too(degrees, corners):
    leaves = [draw_leaf(species, seed, 320) for species in SPECIES for seed in range(2)]
    turned = (
        Image.fromarray(leaf).rotate(degrees, Image.BILINEAR, True, fillcolor=corners) for leaf in leaves[::2]
    )
    copies = [
        copy_of(np.asarray(image)[:, :: -1 if index % 2 else 1], "TIFF") for index, image in enumerate(turned)
    ]
    assert pairs(leaves + copies) == {(2 * index, len(leaves) + index) for index in range(len(copies))}


def test_the_shorter_signatures_of_earlier_releases_match_by_their_frames_alone():
    rows = np.random.default_rng(0).integers(0, 256, (30, SIGNATURE_BYTES), np.uint8)
    rows[29] = rows[0]
    rows[10:, SIGNATURE_BYTES // 2 :] = 0
    assert {tuple(sorted(pair)) for pair in near_duplicates(rows).tolist()} == {(0, 29)}
