import cv2
import numpy as np
import pytest

from benchmarks.protocol import LEAF_SETS
from leafcore.extraction import shows_sheet
from leafcore.images.drawing import SPECIES, draw_leaf
from leafcore.images.drawn_sheets import draw_ruler, draw_sheet
from tests.support.leaves import A
from tests.support.staging import PAPERS, Scene, drawn, phone_scene, stage, surround


@pytest.mark.parametrize("herbarium", range(4))
def test_a_sheet_is_recognised_upright_and_on_its_side(herbarium):
    sheet = draw_sheet(A, herbarium)
    assert shows_sheet(sheet)
    assert shows_sheet(np.rot90(sheet))


@pytest.mark.parametrize("species", SPECIES)
def test_a_scanned_leaf_is_no_sheet(species):
    assert not shows_sheet(np.pad(draw_leaf(species, 0, 384), ((64, 64), (0, 0), (0, 0)), mode="edge"))


@pytest.mark.parametrize("paper", PAPERS)
def test_a_phone_photograph_on_a_wooden_table_is_no_sheet(paper):
    random = np.random.default_rng(0)
    photograph, truth = stage(*drawn(A, size=256), phone_scene(PAPERS[paper], random, (512, 384)))
    assert not shows_sheet(photograph)
    assert not shows_sheet(surround(photograph, truth, (150, 110, 70), (30, 20, 40, 50), grain=0.15)[0])


def test_a_leaf_with_a_ruler_and_its_number_is_no_sheet():
    photograph, _ = stage(*drawn(A), Scene(size=(700, 1000), span=0.7))
    draw_ruler(photograph, 630, 300, ground=245, ink=20)
    cv2.putText(photograph, "Plot 7, tree 12", (60, 940), cv2.FONT_HERSHEY_SIMPLEX, 1, (20, 20, 20), 2)
    assert not shows_sheet(photograph)


@pytest.mark.parametrize("ruling", ["lined", "squared"])
def test_a_leaf_on_a_page_of_a_notebook_is_no_sheet(ruling):
    photograph, truth = stage(*drawn(A), Scene(size=(700, 1000)))
    lines = np.zeros_like(truth)
    lines[::24] = lines[1::24] = True
    lines[:, ::24] |= ruling == "squared"
    photograph[lines & ~truth] = (130, 150, 200)
    assert not shows_sheet(photograph)


@pytest.mark.real_data
@pytest.mark.parametrize("name", [*LEAF_SETS, "flavia-colour"])
def test_real_leaves_are_no_sheets(real_data, name):
    paths = sorted((real_data / name).glob("*/*"))
    assert not [path for path in paths[:: len(paths) // 15] if shows_sheet(path)]


@pytest.mark.real_data
@pytest.mark.parametrize(("pattern", "step"), [("viola-sheets/*/*", 15), ("masked-sheets/images/*", 1)])
def test_most_real_sheets_are_recognised(real_data, pattern, step):
    assert np.mean([shows_sheet(path) for path in sorted(real_data.glob(pattern))[::step]]) >= 0.8
