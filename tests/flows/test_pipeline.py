"""From a folder or bucket of images to answers, through the command line."""

import csv
import io
import json
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from leafcore.errors import RecipeError
from leafflow_tasks.identify import few_images
from leafflow_tasks.storage.uris import locate
from tests.support.leaves import A, B, C, D, grow, leaf, put
from tests.support.staging import jpeg, laid_out


@pytest.fixture(params=["disk", "s3"])
def root(request, tmp_path):
    return request.getfixturevalue("s3") if request.param == "s3" else str(tmp_path)


@pytest.mark.prefect
def test_run_publishes_a_model_that_names_new_leaves(leafflow, root, monkeypatch, tmp_path):
    monkeypatch.setenv("LEAFFLOW_WORKSPACE", f"{root}/workspace")
    put(f"{root}/leaves/{D}/only.jpg", leaf(D, 0))
    result = leafflow("run", grow(f"{root}/leaves"), "--json").json
    ingested, model = result["ingest"], result["train"]
    assert (ingested["found"], ingested["processed"], ingested["failed"]) == (19, 19, [])
    assert (model["model"], model["version"], model["promoted"]) == ("leaf", 1, True)
    assert model["accuracy"] > 0.9
    assert {row["classifier"] for row in model["candidates"]} == {"svm", "ann", "knn", "rf", "lda", "pnn"}
    assert model["left_out"]["rare_species"] == [{"species": D, "specimens": 1}]
    assert b"Results per species" in locate(model["report"]).read()

    for name, species in (("a", A), ("b", B), ("c", C)):
        put(f"{root}/new/{name}.jpg", leaf(species, 50))
    put(f"{root}/new/torn.jpg", leaf(A, 51)[:400])
    asked = "identify", f"{root}/new", "--keep-known", 1, "--json"
    in_process = leafflow(*asked, "--output", "answers.parquet").json
    assert [row["species"] for row in in_process] == [A, B, C, None]
    assert in_process[3]["status"] == "failed"
    assert pq.read_table(tmp_path / "answers.parquet").to_pylist() == in_process

    monkeypatch.setattr(few_images, "_FEW", 2)
    by_flow = leafflow(*asked, "--output", f"{root}/answers.csv").json
    for ours, theirs in zip(by_flow, in_process, strict=True):
        assert ours["confidence"] == pytest.approx(theirs["confidence"], abs=1e-4)
        assert [ours[key] for key in ("source", "species", "flags")] == [
            theirs[key] for key in ("source", "species", "flags")
        ]
    table = csv.DictReader(io.StringIO(locate(f"{root}/answers.csv").read().decode("utf-8-sig")))
    assert [row["species"] for row in table] == [A, B, C, ""]


def test_versions_are_promoted_and_rolled_back(leafflow, tmp_path):
    leafflow("run", grow(tmp_path / "leaves"), "--classifier", "lda").succeeded()
    second = leafflow("train", "--classifier", "knn", "--json").json
    assert (second["version"], second["classifier"]) == (2, "knn")

    def aliases():
        return [row["aliases"] for row in leafflow("models", "list", "--json").json]

    assert aliases() == [[], ["latest", "production"]]
    assert leafflow("models", "rollback", "--json").json["version"] == 1
    assert aliases() == [["production"], ["latest"]]
    assert leafflow("models", "show", "--json").json["classifier"] == "lda"
    assert "leaf@2 is in production" in leafflow("models", "promote", "leaf@2").out

    weights = tmp_path / "leafflow-workspace/models/leaf/2/pipeline.skops"
    weights.write_bytes(weights.read_bytes() + b"!")
    image = tmp_path / "leaves" / A / "0.jpg"
    leafflow("identify", image).refused(4, "does not match its checksum")
    assert leafflow("identify", image, "--model", "leaf@1", "--json").json[0]["top"][0]["species"] == A

    script = "import sys, leafflow.cli.main as c; c.execute(); print(*sys.modules, file=sys.stderr)"
    command = [sys.executable, "-c", script, "identify", image, "--model", "leaf@1", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)[0]["top"][0]["species"] == A
    assert not {"prefect", "distributed", "sklearn"} & set(done.stderr.split())


def no_network(*_):
    raise RecipeError("the hub cannot be reached")


@pytest.mark.prefect
def test_the_demo_says_that_it_is_synthetic_and_keeps_out_of_real_models(leafflow, tmp_path, monkeypatch):
    monkeypatch.setattr("leafflow_tasks.ingest.demo._PER_SPECIES", 4)
    monkeypatch.setattr("leafcore.descriptors.embedding.find_checkpoint", no_network)
    said = leafflow("demo").succeeded().out
    assert "synthetic" in said
    assert "sheets are left out, as the hub cannot be reached" in said
    model = leafflow("run", grow(tmp_path / "leaves", (A, B)), "--classifier", "lda", "--json").json["train"]
    assert (model["model"], model["images"]) == ("leaf", 12)
    assert leafflow("models", "show", "--json").json["model"] == "leaf"


def test_several_leaves_are_numbered_measured_and_answered_for(leafflow, monkeypatch):
    grow("leaves")
    put(f"leaves/{A}/three.jpg", jpeg(laid_out([A] * 3, gap=20, size=256)[0]))
    result = leafflow("run", "leaves", "--classifier", "lda", "--json").json
    assert (result["train"]["images"], result["train"]["accuracy"]) == (19, 1)
    assert b"3 leaves" in locate(result["ingest"]["report"]).read()
    leafflow("export", "traits", "traits.parquet").succeeded()
    rows = [row for row in pq.read_table("traits.parquet").to_pylist() if "three" in row["source"]]
    assert [row["piece"] for row in rows] == [1, 2, 3]

    put("new/mixed.jpg", jpeg(laid_out([C, B, C], gap=20, size=256)[0]))
    asked = "identify", "new", "--keep-known", 1, "--json"
    [in_process] = leafflow(*asked).json
    assert in_process["species"] == C
    assert "leaves_disagree" in in_process["flags"]
    monkeypatch.setattr(few_images, "_FEW", 0)
    [from_the_store] = leafflow(*asked).json
    assert from_the_store["flags"] == in_process["flags"]
    assert from_the_store["confidence"] == pytest.approx(in_process["confidence"], abs=1e-4)
