import re

import cv2
import numpy as np
import pytest
from distributed import Client

from leafcore.images.drawn_sheets import draw_empty_sheet, draw_sheet
from leafcore.threads import network_threads
from tests.support.leaves import A, B, grow, leaf, put
from tests.support.services import dask_scheduler, dask_worker


def jpeg(rgb):
    return cv2.imencode(".jpg", rgb[..., ::-1])[1].tobytes()


@pytest.fixture
def sheets(tmp_path):
    """Each species comes from a herbarium of its own, which a model could learn in its place."""
    for herbarium, species in enumerate((A, B)):
        for seed in range(5):
            put(f"{tmp_path}/sheets/{species}/{seed}.jpg", jpeg(draw_sheet(species, seed, herbarium)))
    return tmp_path / "sheets"


@pytest.fixture(scope="module")
def scheduler():
    """Its worker starts with four threads for every library."""
    with (
        dask_scheduler() as address,
        dask_worker(address, "able", {"OMP_NUM_THREADS": "4", "MKL_NUM_THREADS": "4"}),
    ):
        yield address


def test_sheets_given_to_a_leaf_recipe_stop_before_any_is_described(leafflow, sheets, tmp_path):
    stopped = leafflow("run", sheets)
    assert stopped.code == 2
    assert "run it with --recipe sheet" in stopped.err.splitlines()[-1]
    assert not list(tmp_path.glob("leafflow-workspace/features/**/*.parquet"))


@pytest.mark.weights
def test_a_sheet_model_learns_the_plant_and_not_the_herbarium(leafflow, sheets, tmp_path):
    assert leafflow("run", sheets).code == 2
    put(f"{sheets}/{A}/empty.jpg", jpeg(draw_empty_sheet(0)))
    ran = leafflow("run", sheets, "--recipe", "sheet", "--classifier", "lda", "--json").json
    assert ran["ingest"]["processed"] == 10
    assert ["no plant found" in failure["reason"] for failure in ran["ingest"]["failed"]] == [True]

    swapped = [
        put(f"{tmp_path}/{name}.jpg", jpeg(draw_sheet(name, 9, home))) for name, home in ((A, 1), (B, 0))
    ]
    answers = leafflow("identify", *swapped, "--model", ran["train"]["model"], "--json").json
    assert {answer["source"]: answer["top"][0]["species"] for answer in answers} == dict(
        zip(swapped, (A, B), strict=True)
    )
    # The probes must reach the network, or checking them on loading would prove nothing.
    with np.load(f"{ran['train']['uri']}/probes.npz") as probes:
        assert np.isfinite(probes["features"]).all()


@pytest.mark.weights
def test_a_worker_without_the_weights_fails_the_run_and_blames_no_image(leafflow, scheduler, tmp_path):
    source = grow(tmp_path / "leaves", (A, B), range(5))
    words = "run", source, "--recipe", "leaf-deep", "--classifier", "lda", "--json"
    bare = {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    with dask_scheduler() as address, dask_worker(address, "bare", bare):
        failed = leafflow(*words, "--scheduler", address)
    assert failed.code != 0
    assert "'facebook/dinov2-small' is no folder and cannot be fetched" in failed.err.splitlines()[-1]

    ran = leafflow(*words).json
    assert (ran["ingest"]["processed"], ran["ingest"]["failed"]) == (10, [])
    (answer,) = leafflow("identify", put(f"{tmp_path}/new.jpg", leaf(B, 9)), "--json").json
    assert answer["top"][0]["species"] == B
    with Client(scheduler, set_as_default=False) as client:
        assert client.submit(network_threads).result() == 1


@pytest.mark.weights
@pytest.mark.thorough
def test_the_demo_shows_sheets_and_a_stranger_among_them(leafflow, monkeypatch):
    monkeypatch.setattr("leafflow_tasks.ingest.demo._PER_SPECIES", 3)
    monkeypatch.setattr("leafflow_tasks.ingest.demo._SHEETS_PER_SPECIES", 4)
    said = leafflow("demo").succeeded().out
    assert "Model leafflow-demo-sheets@1" in said
    assert re.search(r"sheet-4.jpg +Imaginaria pinnata +unknown\n", said)
    assert leafflow("models", "show", "--json").json["model"] == "leafflow-demo"
