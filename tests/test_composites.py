"""The scenes that the segmenters' networks learn from, and their training."""

import cv2
import numpy as np
import pytest

from composites.leaf_scenes import leaf_scene
from composites.sheet_scenes import sheet_scene
from leafcore.segmentation.network import survey


@pytest.mark.parametrize("scene", [leaf_scene, sheet_scene])
def test_a_seed_gives_one_scene_whose_maps_hold_its_plant(scene):
    for seed in range(5):
        example = scene(seed, 112)
        assert np.array_equal(example.rgb, scene(seed, 112).rgb)
        body = cv2.resize(cv2.dilate(example.maps[0], None), example.plant.shape[::-1]) > 0
        assert np.count_nonzero((example.plant > 127) & ~body) <= 0.02 * np.count_nonzero(example.plant)


@pytest.mark.deep
@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
def test_the_product_reads_an_exported_network_as_training_does(tmp_path):
    torch = pytest.importorskip("torch")
    from composites.lessons import DESIGNS, lesson
    from composites.network import PlantNetwork, log_odds
    from composites.train import export

    torch.manual_seed(0)
    design, rgb = DESIGNS["plain"], leaf_scene(2, 112).rgb
    network = PlantNetwork(design.widths, 3)
    export(network, design, tmp_path / "plain.onnx")
    thumbnail, _, places, colours, *_ = (torch.from_numpy(part)[None].float() for part in lesson(design, 2))
    with torch.no_grad():
        expected = log_odds(network(thumbnail.permute(0, 3, 1, 2) / 255), places / 32767, colours / 255)[0]
    height, width = rgb.shape[:2]
    found = survey(rgb, tmp_path / "plain.onnx", design.side).log_odds(
        rgb, rgb.shape, np.s_[0:height, 0:width]
    )
    x, y = ((places[0].numpy() / 32767 + 1) / 2 * [[width], [height]]).astype(int)
    assert found[y, x] == pytest.approx(expected.numpy(), abs=0.02)
    assert np.ptp(found) > 0.5
