import cv2
import numpy as np
import pytest
from pydantic import ValidationError

from leafcore.images.drawn_sheets import draw_sheet, draw_sheet_mask
from leafcore.networks.views import LEAST_COVER, PATCH, View, cut_out, upright, with_rim
from leafcore.specimen import Specimen
from tests.support.leaves import A
from tests.support.staging import PAPERS, Scene, drawn, stage


def test_the_paper_goes_and_so_does_most_of_its_colour_in_the_edge_pixels():
    scenes = [Scene(PAPERS[paper], noise=0, angle=20) for paper in ("pink", "blue")]
    pink, blue = (Specimen(*stage(*drawn(A), scene)) for scene in scenes)
    first, second = cut_out(pink), cut_out(blue)
    assert (first.rgb[first.cover == 0] == 255).all()
    tinted = (cv2.absdiff(pink.rgb, blue.rgb)[pink.mask] > 10).sum()
    assert (cv2.absdiff(first.rgb, second.rgb) > 10).sum() < tinted / 4


def test_a_white_silhouette_stays_visible():
    mask = drawn(A)[1]
    plant = cut_out(Specimen(np.dstack([mask * np.uint8(255)] * 3), mask))
    assert set(np.unique(plant.rgb[plant.cover > 0])) == {128}


@pytest.mark.parametrize("angle", [0, 25, 90, 140])
def test_the_long_axis_ends_up_vertical(angle):
    mask = cv2.ellipse(np.zeros((300, 300), np.uint8), (150, 150), (100, 30), angle, 0, 360, 1, -1) > 0
    plant = upright(cut_out(Specimen(np.zeros((300, 300, 3), np.uint8), mask)))
    assert plant.cover.shape == pytest.approx((201, 61), abs=2)
    assert plant.cover.sum() / 255 == pytest.approx(mask.sum(), rel=0.01)


def test_a_view_is_mirrored_and_then_turned_anticlockwise():
    plant = cut_out(Specimen(*drawn(A)))
    plain, moved = (
        View(size=224).render(plant, True),
        View(size=224, turn=90, mirror=True).render(plant, True),
    )
    assert np.array_equal(moved.rgb, np.rot90(plain.rgb[:, ::-1]))
    assert np.array_equal(moved.cover, np.rot90(plain.cover[:, ::-1]))
    assert max(cv2.boundingRect(plain.cover)[2:]) == 224 - 2 * PATCH


@pytest.mark.parametrize("patches", [100, 400])
def test_a_close_up_touches_about_as_many_patches_as_asked(patches):
    plant = cut_out(Specimen(draw_sheet(A, 0), draw_sheet_mask(A, 0)))
    canvas = View(patches=patches).render(plant, True)
    grid = [side // PATCH for side in canvas.cover.shape]
    assert (canvas.cover_by_cell(*grid) > LEAST_COVER).sum() == pytest.approx(patches, rel=0.15)
    assert View(patches=patches).render(plant, False).cover.size < 3 * patches * PATCH**2


@pytest.mark.parametrize(
    "table", [{}, {"size": 224, "patches": 100}, {"size": 225}, {"size": 224, "turn": 45}]
)
def test_an_impossible_view_is_refused(table):
    with pytest.raises(ValidationError):
        View(**table)


@pytest.mark.parametrize(("half_length", "shown"), [(140, 204), (10, 69)])
def test_a_leaf_in_place_stands_upright_on_its_paper_and_a_tiny_one_stays_small(half_length, shown):
    axes = half_length, half_length // 3
    mask = cv2.ellipse(np.zeros((300, 400), np.uint8), (170, 150), axes, 25, 0, 360, 1, -1) > 0
    rgb = np.where(mask[..., None], (40, 110, 50), PAPERS["pink"]).astype(np.uint8)
    canvas = View(size=224).render_in_place(Specimen(rgb, mask), align=True)
    x, y, width, height = cv2.boundingRect((canvas.cover > 127).view(np.uint8))
    assert (x + width / 2, y + height / 2, height) == pytest.approx((112, 112, shown), abs=4)
    assert canvas.rgb[[0, 112], [0, 112]].tolist() == [list(PAPERS["pink"]), [40, 110, 50]]


def test_a_rim_keeps_what_the_mask_missed_and_loses_the_papers_tint():
    rgb, mask = np.full((40, 40, 3), (220, 200, 160), np.uint8), np.pad(np.ones((20, 20), bool), 10)
    rgb[mask] = rgb[20, 30] = (55, 100, 40)
    wider = with_rim(Specimen(rgb, mask), 2)
    assert wider.mask.sum() == 24 * 24
    assert wider.rgb[[20, 20, 25], [20, 30, 30]].tolist() == [[55, 100, 40], [64, 128, 64], [255, 255, 255]]
