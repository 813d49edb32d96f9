"""Night after night in one workspace: what is retrained, and what the gate lets into production."""

import shutil
import uuid
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from leafflow.nightly import nightly
from leafflow.settings import Intake, load_settings
from tests.support.leaves import A, B, C, D, grow, leaf, put
from tests.support.runs import QUICK_RECIPE


@pytest.fixture
def night(leafflow, request):
    Path("quick.toml").write_text(QUICK_RECIPE)
    intake = Intake(source="images", collection=f"c{uuid.uuid4().hex[:8]}", recipe="quick.toml")
    flow = nightly if request.node.get_closest_marker("prefect") else nightly.fn
    return lambda: flow(intake, load_settings())


def production(leafflow):
    return leafflow("models", "show", "--json").json["version"]


@pytest.mark.prefect
def test_it_retrains_only_for_new_labels_and_identifies_each_stranger_once(night, leafflow):
    grow("images", [A])
    put("images/first.jpg", leaf(B, 50))
    assert night()["train"] is None

    grow("images", [B, C], range(8))
    result = night()
    assert (result["train"]["trained"], result["train"]["promoted"], result["identified"]) == (True, True, 1)

    put("images/second.jpg", leaf(C, 50))
    Path(f"images/{A}/0.jpg").rename(f"images/{A}/renamed.jpg")
    Path(result["train"]["report"]).unlink()
    result = night()
    assert (result["train"]["trained"], result["train"]["version"], result["identified"]) == (False, 1, 1)
    assert Path(result["train"]["report"]).exists()
    leafflow("export", "identifications", "answers.parquet").succeeded()
    assert pq.read_metadata("answers.parquet").num_rows == 2


def test_wrong_labels_stay_out_of_production_until_they_are_put_right(night, leafflow):
    grow("images", seeds=range(12))
    night()
    wrong = [Path(put(f"images/{A}/wrong-{seed}.jpg", leaf(B, seed))) for seed in range(50, 55)]
    held = night()["train"]
    assert (held["version"], held["promoted"]) == (2, False)
    assert "confidently disputes" in held["reason"]
    disputed = leafflow("models", "show", "quick@2", "--json").json["gate"]["disputed"]
    assert len(disputed) >= 4
    assert {(Path(row["source"]).name[:5], row["label"], row["suggested"]) for row in disputed} == {
        ("wrong", A, B)
    }

    assert night()["train"]["trained"] is False
    grow("images", seeds=range(12, 30))
    assert night()["train"]["promoted"] is False
    assert production(leafflow) == 1

    for path in wrong:
        path.rename(f"images/{B}/{path.name}")
    grow("images", [D])
    assert night()["train"]["promoted"]
    assert production(leafflow) == 4

    for seed in range(6):
        Path(f"images/{C}/{seed}.jpg").rename(f"images/{A}/moved-{seed}.jpg")
    assert night()["train"]["promoted"] is False


def test_a_new_recipe_does_not_blind_the_gate_and_a_damaged_model_is_not_trusted(night, leafflow):
    grow("images", [A, B], range(12))
    first = night()["train"]
    Path("quick.toml").write_text(QUICK_RECIPE.replace("128", "120"))
    for seed in range(50, 58):
        put(f"images/{A}/{seed}.jpg", leaf(B, seed))
    assert "confidently disputes" in night()["train"]["reason"]

    shutil.copy("quick.toml", f"{first['uri']}/training.parquet")
    result = leafflow("train", "--json").json
    assert not result["promoted"]
    assert "cannot be compared" in result["reason"]
