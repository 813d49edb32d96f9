import cv2
import numpy as np
import pytest

import leafcore
from leafcore.errors import ImageError
from leafcore.images.decoding import decode, decode_mask
from leafcore.images.drawn_sheets import draw_empty_sheet, draw_ruler, draw_sheet, draw_sheet_mask
from tests.support.leaves import A, B, C
from tests.support.staging import overlap


def plant_on(sheet):
    return leafcore.segment(sheet, "sheet")


def stray_share(found, truth):
    """Of the mask, the share that lies clear of the true plant."""
    near = cv2.dilate(truth.astype(np.uint8), np.ones((7, 7), np.uint8)) > 0
    return (found & ~near).sum() / found.sum()


@pytest.mark.parametrize("herbarium", range(12))
def test_frame_label_stamp_barcode_ruler_and_chart_are_left_out(herbarium):
    species = (A, B, C)[herbarium // 4]
    found, truth = plant_on(draw_sheet(species, 0, herbarium)), draw_sheet_mask(species, 0)
    assert overlap(found, truth) > 0.95
    assert stray_share(found, truth) < 0.001


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_sheet_may_lie_any_way_up(quarters):
    found = plant_on(np.rot90(draw_sheet(A, 1), quarters))
    assert overlap(found, np.rot90(draw_sheet_mask(A, 1), quarters)) > 0.95


@pytest.mark.parametrize("scale", [0.5, 3])
def test_a_jpeg_of_another_size_gives_the_same_plant(scale):
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    sheet = cv2.resize(draw_sheet(A, 2), None, fx=scale, fy=scale, interpolation=method)
    found = plant_on(cv2.imencode(".jpg", sheet[..., ::-1])[1].tobytes())
    assert overlap(found, draw_sheet_mask(A, 2)) > 0.93


def test_a_photograph_in_dim_uneven_light():
    light = np.linspace(0.5, 0.9, 1000)[:, None, None] * (1, 0.96, 0.88)
    found = plant_on((draw_sheet(A, 0) * light).astype(np.uint8))
    assert overlap(found, draw_sheet_mask(A, 0)) > 0.95


def test_a_brown_packet_is_no_plant():
    sheet = draw_sheet(A, 0)
    sheet[780:880, 100:300] = (160, 120, 70)
    assert stray_share(plant_on(sheet), draw_sheet_mask(A, 0)) < 0.001


def test_a_photograph_of_the_living_plant_is_no_plant():
    sheet = draw_sheet(A, 0)
    sheet[770:900, 110:310] = cv2.resize(draw_sheet(B, 3, 1)[150:420, 60:560] * (0.55, 0.6, 0.4), (200, 130))
    assert not plant_on(sheet)[770:900, 110:310].any()


def test_a_ruler_that_touches_a_leaf_is_no_plant():
    sheet, truth = draw_sheet(A, 0), draw_sheet_mask(A, 0)
    left = np.flatnonzero(truth[450:].any(axis=0))[-1] - 3
    draw_ruler(sheet, left, 440)
    found = plant_on(sheet)
    assert not found[440:740, left + 2 : left + 42].any()
    assert overlap(found, truth) > 0.9


def test_a_blade_is_whole_under_its_mounting_strip():
    sheet, truth = draw_sheet(A, 0), draw_sheet_mask(A, 0)
    sheet[585:595, 60:360] = (235, 228, 205)
    found = plant_on(sheet)
    assert overlap(found, truth) > 0.95
    assert found[585:595][truth[585:595]].mean() > 0.85


@pytest.mark.parametrize("paper", [(176, 140, 92), (150, 152, 150)], ids=["brown", "grey"])
def test_dark_stained_paper_beside_a_white_strip(paper):
    sheet, truth = draw_sheet(A, 0, herbarium=3), draw_sheet_mask(A, 0)
    stains = cv2.resize(
        np.random.default_rng(0).uniform(0.88, 1.04, (12, 9)), (700, 1000), interpolation=cv2.INTER_CUBIC
    )
    sheet[~truth] = (sheet * stains[..., None] * paper / 252)[~truth]
    beside = ((0, 0), (0, 70))
    found = plant_on(np.pad(sheet, (*beside, (0, 0)), constant_values=255))
    assert overlap(found, np.pad(truth, beside)) > 0.94


def test_a_black_stalk_is_kept():
    sheet, truth = draw_sheet(A, 0), draw_sheet_mask(A, 0)
    start = np.argwhere(truth)[-1][::-1]
    points = start + np.array([(0, -20), (8, 40), (25, 95), (55, 150)])
    stalk = cv2.polylines(np.zeros_like(truth, np.uint8), [points], False, 1, 3).view(bool)
    sheet[stalk] = (18, 15, 14)
    assert plant_on(sheet)[stalk].mean() > 0.9


@pytest.mark.parametrize(
    "sheet",
    [
        *(pytest.param(lambda seed=seed: draw_empty_sheet(seed), id=f"fittings-{seed}") for seed in range(4)),
        pytest.param(lambda: np.full((900, 600, 3), 255, np.uint8), id="white"),
        pytest.param(lambda: np.zeros((900, 600, 3), np.uint8), id="black"),
    ],
)
def test_a_sheet_with_no_plant_is_refused(sheet):
    with pytest.raises(ImageError, match="no plant found on the sheet"):
        plant_on(sheet())


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 3), (16, 16), (40, 30), (600, 400)])
def test_noise_of_any_shape_gives_a_mask_or_a_reason(shape):
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    try:
        assert plant_on(noise).shape == shape
    except ImageError as error:
        assert "\n" not in str(error)  # noqa: PT017


@pytest.mark.real_data
def test_real_sheets_match_their_published_masks(real_data):
    scores = []
    for path in sorted((real_data / "masked-sheets/images").iterdir()):
        truth = decode_mask(real_data / f"masked-sheets/masks/{path.stem}.png", decode(path, 1024))
        scores.append(overlap(plant_on(path), truth))
    assert np.mean(scores) >= 0.93
    assert min(scores) >= 0.88


@pytest.mark.real_data
def test_sheets_on_aged_paper_give_their_plant(real_data):
    shares = [plant_on(path).mean() for path in (real_data / "hard-cases/sheets").glob("no-plant-*")]
    assert min(shares) > 0.08
