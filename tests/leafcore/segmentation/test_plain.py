"""What people bring, staged from drawn leaves so that the true mask is known."""

import cv2
import numpy as np
import pytest

import leafcore
from benchmarks.segmentation import judged, published_masks
from leafcore.errors import ImageError
from leafcore.extraction import find_mask, measure_traits
from leafcore.images.drawing import SPECIES
from leafcore.images.drawn_sheets import draw_ruler
from leafcore.recipes import load_recipe
from tests.support.staging import PAPERS, Scene, drawn, jpeg, overlap, phone_scene, stage, surround

SERRATE, ENTIRE, LINEAR, CORDATE, LOBED, PALMATE, TRIFID, PINNATE = SPECIES


def found_share(photograph, truth):
    return overlap(leafcore.segment(jpeg(photograph)), truth)


def painted(colour, species=ENTIRE):
    rgb, mask = drawn(species)
    return np.clip(rgb / np.median(rgb[mask], axis=0) * colour, 0, 255).astype(np.uint8), mask


@pytest.mark.parametrize("species", SPECIES)
def test_scan(species):
    assert found_share(*drawn(species)) > 0.96


@pytest.mark.parametrize("paper", PAPERS)
@pytest.mark.parametrize("species", [SERRATE, CORDATE, PALMATE, PINNATE])
def test_phone_photograph_with_a_shadow_and_uneven_light(paper, species):
    seed = SPECIES.index(species) * 10 + list(PAPERS).index(paper)
    scene = phone_scene(PAPERS[paper], np.random.default_rng(seed), (800, 600))
    assert found_share(*stage(*drawn(species), scene, seed)) > 0.9


@pytest.mark.parametrize("paper", ["white", "grey", "blue"])
def test_a_deep_shadow_stays_out(paper):
    photograph, truth = stage(*drawn(ENTIRE), Scene(PAPERS[paper], shadow=0.5))
    shadow = ~truth & (photograph.sum(axis=2) < 0.75 * sum(PAPERS[paper]))
    assert shadow.sum() > 1000
    assert leafcore.segment(photograph)[shadow].mean() < 0.15


def test_a_broad_shadow_does_not_outweigh_a_small_leaf():
    photograph, truth = stage(*drawn(LINEAR), Scene(PAPERS["pink"], span=0.35))
    light = np.interp(np.arange(480), [380, 440], [1, 0.6])[:, None, None]
    assert found_share((photograph * light).astype(np.uint8), truth) > 0.85


@pytest.mark.parametrize(
    ("paper", "colour", "margins", "grain"),
    [
        ("grey", (255, 255, 255), (80, 80, 0, 0), 0),
        ("black", (255, 255, 255), (60, 60, 90, 90), 0),
        ("pink", (255, 255, 255), (0, 0, 100, 100), 0),
        ("white", (120, 80, 45), (50, 70, 60, 40), 0.12),
        ("white", (120, 80, 45), (0, 90, 0, 0), 0.12),
        ("blue", (30, 30, 30), (0, 60, 70, 0), 0.05),
    ],
    ids=["bars", "padding", "side bars", "table", "table edge", "table corner"],
)
def test_padding_or_a_table_around_the_paper(paper, colour, margins, grain):
    staged = stage(*drawn(SERRATE), Scene(PAPERS[paper], shadow=0.3, uneven=0.15, angle=40))
    assert found_share(*surround(*staged, colour, margins, grain)) > 0.94


@pytest.mark.parametrize("paper", ["white", "grey", "black", "kraft"])
@pytest.mark.parametrize(
    "colour", [(84, 36, 78), (104, 66, 30), (206, 178, 52)], ids=["purple", "brown", "yellow"]
)
def test_a_leaf_that_is_not_green(paper, colour):
    assert found_share(*stage(*painted(colour), Scene(PAPERS[paper], shadow=0.25, uneven=0.15))) > 0.94


@pytest.mark.parametrize("paper", ["white", "black", "pink"])
@pytest.mark.parametrize("where", ["margin", "middle"])
def test_a_variegated_leaf_keeps_its_cream(paper, where):
    rgb, mask = drawn(ENTIRE)
    depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5)
    rgb[mask & ((depth < 20) if where == "margin" else (depth > 35))] = (228, 222, 160)
    assert found_share(*stage(rgb, mask, Scene(PAPERS[paper], shadow=0.25))) > 0.94


@pytest.mark.parametrize("paper", ["white", "black", "pink"])
def test_a_pair_of_needles(paper):
    needles = np.array([(60, 40), (256, 470), (150, 30)])
    mask = cv2.polylines(np.zeros((512, 512), np.uint8), [needles], False, 1, 6).view(bool)
    rgb = np.full((512, 512, 3), (60, 110, 50), np.uint8)
    assert found_share(*stage(rgb, mask, Scene(PAPERS[paper], shadow=0.25, span=0.9))) > 0.75


@pytest.mark.parametrize("paper", ["white", "black", "blue"])
def test_gaps_between_leaflets_stay_background(paper):
    rgb, mask = drawn(PINNATE)
    photograph, truth = stage(rgb, mask, Scene(PAPERS[paper], shadow=0.35, span=0.9))
    hull = cv2.convexHull(cv2.findNonZero(truth.view(np.uint8)))
    gaps = cv2.fillConvexPoly(np.zeros(truth.shape, np.uint8), hull, 1).view(bool) & ~truth
    assert leafcore.segment(photograph)[gaps].mean() < 0.08


def test_an_enclosed_gap_stays_open_and_a_highlight_does_not():
    rgb, mask = stage(*drawn(ENTIRE), Scene(PAPERS["grey"]))
    y, x = np.argwhere(mask).mean(axis=0).astype(int)
    cv2.circle(rgb, (x - 25, y), 12, rgb[0, 0].tolist(), cv2.FILLED)
    cv2.circle(rgb, (x + 25, y), 12, (240, 245, 240), cv2.FILLED)
    found = leafcore.segment(rgb)
    assert not found[y, x - 25]
    assert found[y, x + 25]


def test_a_pale_midrib_cuts_no_slit_in_a_grey_scan():
    grey = cv2.ellipse(np.full((300, 400), 255, np.uint8), (200, 150), (150, 70), 0, 0, 360, 90, cv2.FILLED)
    grey[149:152, 50:300] = 243
    assert leafcore.segment(grey)[150, 60:300].all()


def test_leaflets_on_a_faint_stalk_are_one_leaf():
    rgb = np.full((500, 500, 3), 240, np.uint8)
    cv2.line(rgb, (120, 250), (380, 250), (215, 215, 210), 2)
    for x in (140, 360):
        cv2.ellipse(rgb, (x, 250), (95, 45), 0, 0, 360, (50, 110, 50), cv2.FILLED)
    found = find_mask(rgb, load_recipe("leaf"))[1]
    assert found.count == 1
    assert found.mask[250, [140, 360]].all()
    assert cv2.connectedComponents(found.mask.view(np.uint8))[0] == 2


@pytest.mark.parametrize(
    "cut", [np.s_[:, 270:], np.s_[200:, 270:], np.s_[170:320]], ids=["side", "corner", "across"]
)
def test_a_leaf_that_touches_the_frame(cut):
    photograph, truth = stage(*drawn(ENTIRE), Scene(shadow=0.2, uneven=0.1, span=0.9))
    assert found_share(photograph[cut], truth[cut]) > 0.94


@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize("species", [SERRATE, PALMATE, PINNATE])
def test_a_silhouette(species, inverted):
    _, mask = drawn(species)
    assert overlap(leafcore.segment(mask ^ inverted), mask) > 0.995


def test_a_cut_out_is_its_alpha_even_if_the_leaf_is_white():
    _, mask = drawn(LOBED)
    rgba = np.dstack([np.full((512, 512, 3), 255), mask * 255]).astype(np.uint8)
    assert overlap(leafcore.segment(cv2.imencode(".png", rgba)[1].tobytes()), mask) > 0.999


def test_transparent_padding_is_no_cut_out():
    photograph, truth = stage(*drawn(TRIFID), Scene(PAPERS["blue"]))
    rgba = np.pad(np.dstack([photograph, np.full(truth.shape, 255, np.uint8)]), ((60, 60), (0, 0), (0, 0)))
    assert overlap(leafcore.segment(rgba), np.pad(truth, ((60, 60), (0, 0)))) > 0.94


@pytest.mark.parametrize("colour", [(0, 0, 0), (90, 90, 90), (30, 30, 200)])
def test_a_lone_flat_shape_is_measured_whatever_it_is(colour):
    image = np.full((300, 400, 3), 250, np.uint8)
    image[100:200, 100:300] = colour
    assert np.array_equal(leafcore.segment(image), image[..., 0] < 250)


def ruler(image):
    draw_ruler(image, 560, 90, ground=(200, 160, 80), ink=40)


def scale_card(image):
    image[360:460, 470:630] = 20
    for patch, colour in enumerate([(200, 40, 40), (50, 150, 60), (40, 60, 190), (230, 210, 40)]):
        image[425:450, 480 + 36 * patch : 510 + 36 * patch] = colour
    cv2.putText(image, "0    5 cm", (482, 400), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (240, 240, 240), 2)


def coin(image):
    cv2.circle(image, (570, 100), 45, (184, 150, 70), cv2.FILLED, cv2.LINE_AA)
    cv2.circle(image, (570, 100), 39, (140, 110, 50), 2, cv2.LINE_AA)
    cv2.putText(image, "20", (548, 112), cv2.FONT_HERSHEY_SIMPLEX, 1.1, (140, 110, 50), 2)


def tag(image):
    image[20:100, 15:160] = (205, 175, 120)
    for line in range(3):
        cv2.putText(
            image, "Plot 7, tree 12", (22, 42 + 22 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (30, 30, 60)
        )


def finger(image):
    cv2.line(image, (-20, 470), (130, 390), (214, 160, 132), 62, cv2.LINE_AA)
    cv2.ellipse(image, (128, 391), (22, 17), -28, 0, 360, (228, 184, 168), cv2.FILLED, cv2.LINE_AA)


def dim_corners(image):
    y, x = np.mgrid[-1:1:480j, -1:1:640j]
    image[:] = image * (1 - 0.7 * ((x * x + y * y) / 2) ** 3)[..., None]


def hard_shadow(image):
    image[:, 340:] = image[:, 340:] * (0.45, 0.47, 0.52)


def glare(image):
    y, x = np.mgrid[:480, :640]
    image[:] = (
        255 - (255 - image) * (1 - 0.95 * np.exp(-((x - 540) ** 2 + (y - 120) ** 2) / 70**2))[..., None]
    )


@pytest.mark.parametrize("paper", ["white", "grey", "blue"])
@pytest.mark.parametrize("species", [SERRATE, LINEAR])
@pytest.mark.parametrize("add", [ruler, scale_card, coin, tag, finger, dim_corners, hard_shadow, glare])
def test_what_is_no_plant_stays_out(add, species, paper):
    photograph, truth = stage(*drawn(species), Scene(PAPERS[paper], shadow=0.2, angle=30, span=0.7))
    add(photograph)
    assert found_share(photograph, truth) > 0.9


@pytest.mark.parametrize("add", [ruler, scale_card, tag])
def test_clutter_alone_is_no_leaf(add):
    photograph = np.full((480, 640, 3), PAPERS["white"], np.uint8)
    add(photograph)
    with pytest.raises(ImageError, match="no leaf found"):
        leafcore.segment(jpeg(photograph))


@pytest.mark.parametrize("paper", PAPERS)
def test_bare_paper_is_an_error(paper):
    photograph, _ = stage(*drawn(ENTIRE), Scene(PAPERS[paper], uneven=0.3, noise=3, span=1e-4))
    with pytest.raises(ImageError, match="no leaf found"):
        leafcore.segment(jpeg(photograph))


@pytest.mark.real_data
def test_real_photographs_match_their_published_masks(real_data):
    scores, _ = judged(published_masks(real_data, every=3))
    assert scores.mean() > 0.965
    assert scores.min() > 0.8


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("file", "trait", "expected"),
    [
        ("drawn-ruler-near.jpg", "area", 4892 * (100 / 25.4) ** 2),
        ("drawn-cream-margin.jpg", "area", 4892 * (100 / 25.4) ** 2),
        ("scale-card.jpg", "area", 50_760),
        ("needles-cut.jpg", "length", 365),
        ("drawn-300x600-dpi.jpg", "elongation", 0.57),
    ],
)
def test_hard_cases_measure_right(real_data, file, trait, expected):
    [leaf] = measure_traits(real_data / "hard-cases/leaves" / file, "leaf")
    assert leaf[trait] == pytest.approx(expected, rel=0.025)
