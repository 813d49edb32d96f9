"""The default network in OpenVINO, with nothing else installed and no word to anyone."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import leafcore
from leafcore.errors import RecipeError
from leafcore.images.drawn_sheets import draw_sheet
from leafcore.networks.checkpoint import find_checkpoint
from leafcore.networks.in_openvino import OpenVinoNetwork, precision
from leafcore.networks.in_pytorch import PyTorchNetwork
from leafcore.recipes import load_recipe
from tests.support.leaves import A, B

pytestmark = pytest.mark.weights

_PLAIN_INSTALL = """
import sys
sys.modules["torch"] = sys.modules["transformers"] = None
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and print(event))
import leafcore
from leafcore.images.drawing import SPECIES, draw_leaf
for recipe in ("leaf-deep", "sheet"):
    print(leafcore.LeafFeatures(recipe).transform([draw_leaf(SPECIES[0], 0)]).any())
"""


@pytest.fixture(scope="module")
def checkpoint():
    return find_checkpoint("facebook/dinov2-small")


def tokens(seed):
    return np.random.default_rng(seed).normal(0, 0.1, (2, 33, 384)).astype(np.float32)


def test_the_recipes_need_no_pytorch_and_openvino_does_not_call_home(tmp_path):
    # It stands in for the real package, so that not even a failure sends anything.
    (tmp_path / "openvino_telemetry.py").write_text("print('telemetry')")

    def said(script):
        env = os.environ | {"PYTHONPATH": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, "-c", script], env=env, stdout=subprocess.PIPE, text=True, check=True
        )
        return done.stdout.split()

    assert said("import openvino") == ["telemetry"]
    assert said(_PLAIN_INSTALL) == ["True", "True"]


@pytest.mark.deep
@pytest.mark.parametrize("bfloat16", [False, True])
def test_both_runtimes_give_the_same_values(checkpoint, bfloat16):
    ours, theirs = OpenVinoNetwork(checkpoint, bfloat16), PyTorchNetwork(checkpoint, bfloat16)
    for first, second in zip(*(it.token_states(tokens(0), [5, 12]) for it in (ours, theirs)), strict=True):
        np.testing.assert_allclose(first, second, atol=2e-3)
    for name, weights in vars(ours.patch_embedding).items():
        np.testing.assert_array_equal(weights, getattr(theirs.patch_embedding, name))


def test_rounding_the_weights_moves_the_values_only_a_little(checkpoint):
    [exact], [rounded] = (
        OpenVinoNetwork(checkpoint, it).token_states(tokens(0), [12]) for it in (False, True)
    )
    assert 0 < np.linalg.norm(rounded - exact) < 0.03 * np.linalg.norm(exact)


def test_threads_that_share_a_network_get_their_own_results(checkpoint):
    network = OpenVinoNetwork(checkpoint, bfloat16=False)
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda seed: network.token_states(tokens(seed), [2]), range(9)))
    np.testing.assert_allclose(
        together, [network.token_states(tokens(seed), [2]) for seed in range(9)], atol=1e-5
    )


def test_bfloat16_stays_within_the_drift_that_a_model_allows(monkeypatch):
    features, sheets = leafcore.LeafFeatures("sheet"), [draw_sheet(A, 0), draw_sheet(B, 1)]
    monkeypatch.delenv("LEAFFLOW_PRECISION")
    if precision() == "float32":
        pytest.skip("this CPU has no bfloat16")
    quick = features.transform(sheets)
    monkeypatch.setenv("LEAFFLOW_PRECISION", "float32")
    exact = features.transform(sheets)
    allowed = load_recipe("sheet").descriptors["embedding"].drift
    assert 0 < np.linalg.norm(quick - exact) < allowed * np.linalg.norm(exact)


def test_a_mistyped_precision_is_refused(monkeypatch):
    monkeypatch.setenv("LEAFFLOW_PRECISION", "float23")
    with pytest.raises(RecipeError, match="LEAFFLOW_PRECISION=float23"):
        precision()
