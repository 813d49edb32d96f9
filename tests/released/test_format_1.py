"""A workspace that release 0.1.0 made. `make_workspace.py` says what is in it."""

import json
import shutil
from operator import itemgetter
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

import leafcore
from leafflow_tasks.reports.model import model_page, stored_decision
from leafflow_tasks.storage.uris import locate
from leafflow_tasks.store.registry import Registry
from leafflow_tasks.store.workspace import Workspace
from tests.released.make_workspace import BUCKET, CORRECTED, QUESTIONS, upload
from tests.support.desk import desk_here, pictured, words
from tests.support.herbarium import write_csv
from tests.support.leaves import A, B, C, leaf, put

WORKSPACE = Path("leafflow-workspace")
LEAVES, SHEETS = f"s3://{BUCKET}/leaves", f"s3://{BUCKET}/sheets"
NEEDS_NETWORK = pytest.mark.weights


@pytest.fixture(scope="module")
def release(tmp_path_factory, s3_endpoint):
    folder = tmp_path_factory.mktemp("release")
    shutil.unpack_archive(Path(__file__).with_name("format-1.tar.xz"), folder)
    upload(folder / "sources")
    return folder


@pytest.fixture
def leafflow(leafflow, release):
    shutil.copytree(release / "workspace", WORKSPACE)
    return leafflow


def rows(file):
    return sorted(
        json.loads(Path(file).read_text()), key=lambda row: row.get("source") or row["associatedMedia"]
    )


def test_it_opens_whole(leafflow):
    status = leafflow("status", "--json").json
    counts = [(row["name"], row["images"], row["labelled"], row["failed"]) for row in status["collections"]]
    assert counts == [("leaves", 26, 25, 1), ("sheets", 10, 10, 0)]
    assert {row["model"] for row in status["models"]} == {*QUESTIONS, "lda", "ann", "knn", "rf"}


@pytest.mark.parametrize("model", ["leaf", "sandalwood", pytest.param("sheet", marks=NEEDS_NETWORK)])
def test_its_models_answer_as_they_did(leafflow, release, model):
    answers = leafflow("identify", f"s3://{BUCKET}/{QUESTIONS[model]}", "--model", model, "--json").json
    for now, then in zip(answers, rows(release / f"expected/{model}.json"), strict=True):
        assert (now["source"], now["top"][0]["species"]) == (then["source"], then["top"][0]["species"])
        assert now["confidence"] == pytest.approx(then["confidence"], abs=0.02)
        assert {like["species"] for like in now["similar"]} == {like["species"] for like in then["similar"]}


@pytest.mark.parametrize("classifier", ["lda", "ann", "knn", "rf"])
def test_every_kind_of_stored_classifier_loads(release, classifier):
    model = leafcore.load_model(release / f"workspace/models/{classifier}/1")
    answers = model.identify(sorted((release / "sources/new/leaves").iterdir()))
    assert [answer.top[0].species for answer in answers] == [A, B, C]


def test_its_models_travel(leafflow, release):
    leafflow("models", "export", "knn", "knn.zip").succeeded()
    imported = leafflow("models", "import", "knn.zip", "--workspace", "other", "--json").json
    answers = leafcore.load_model(imported["uri"]).identify(
        sorted((release / "sources/new/leaves").iterdir())
    )
    assert [answer.top[0].species for answer in answers] == [A, B, C]


def test_the_desk_shows_it_and_leaves_it_as_it_is(leafflow):
    with desk_here() as desk:
        assert "leaf@1" in words(desk.page("/"))
        [corrected] = pictured(desk.page("/browse", status="corrected"))
        assert "A curator" in words(desk.page(f"/specimens/{corrected}"))
        assert "in cross-validation" in words(desk.page("/review", image=corrected))
    assert json.loads((WORKSPACE / "leafflow-workspace.json").read_text()) == {"format": 1}


@pytest.mark.parametrize("table", ["catalogue", "identifications"])
def test_it_exports_what_it_did(leafflow, release, table):
    leafflow("export", table, "table.json").succeeded()
    for now, then in zip(rows("table.json"), rows(release / f"expected/{table}.json"), strict=True):
        then.pop("identificationID", None)  # It no longer changes with the model's version.
        assert now.items() >= then.items()


def test_it_exports_the_features_that_it_stored(leafflow, release):
    leafflow("export", "features", "features.parquet", "--recipe", "leaf").succeeded()
    now, then = (pq.read_table(folder / "features.parquet") for folder in (Path(), release / "expected"))
    assert now.sort_by("source") == then.sort_by("source")


def test_its_images_give_nearly_the_stored_features_with_todays_masks(release):
    recipe = leafcore.load_model(release / "workspace/models/leaf/1").recipe
    stored = pq.read_table(release / "expected/features.parquet")
    now = leafcore.LeafFeatures(recipe).transform(
        [locate(uri).read() for uri in stored["source"].to_pylist()]
    )
    then = np.column_stack(stored.select(list(recipe.columns)).columns)
    for key, span in recipe.spans.items():
        assert np.linalg.norm((now - then)[:, span]) < 0.06 * np.linalg.norm(then[:, span]), key


def test_it_ingests_and_trains_again(leafflow):
    again = leafflow("ingest", LEAVES, "--json").json
    assert (again["found"], again["labels"]["changed"], again["outdated"]) == (26, 0, 25)
    assert (again["conflicts"], json.loads((WORKSPACE / "leafflow-workspace.json").read_text())) == (
        [],
        {"format": 2},
    )
    assert again["still_failed"] + len(again["failed"]) == 1
    added = put(f"{LEAVES}/{A}/later.jpg", leaf(A, 70))
    try:
        result = leafflow("run", LEAVES, "--classifier", "svm", "--json").json
    finally:
        locate(added).remove()
    assert result["ingest"]["processed"] == 1
    assert itemgetter("version", "images", "promoted")(result["train"]) == (2, 26, True)
    manifest = pq.read_table(WORKSPACE / "models/leaf/2/training.parquet").to_pylist()
    assert [row["label"] for row in manifest if row["source"] == CORRECTED] == [B]
    assert leafflow("models", "rollback", "leaf", "--json").json["version"] == 1


@NEEDS_NETWORK
def test_its_sheets_train_with_the_labels_of_their_table(leafflow):
    result = leafflow("run", SHEETS, "--classifier", "lda", "--json").json
    assert result["ingest"]["labels"]["changed"] == 0
    assert itemgetter("model", "version", "species")(result["train"]) == ("sheet", 2, sorted([A, C]))


def test_its_correction_is_exported_and_disputed_by_a_newer_label(leafflow):
    assert leafflow("export", "corrections", "sent.json", "--json").json["rows"] == 1
    table = write_csv("newer.csv", [{"file": "misfiled.jpg", "species": C}])
    [conflict] = leafflow("ingest", LEAVES, "--labels", table, "--json").json["conflicts"]
    assert (conflict["kind"], conflict["sources"]) == ("correction", [CORRECTED])
    stored = DeltaTable(WORKSPACE / "labels").to_pyarrow_dataset().to_table()
    assert (stored["origin"].to_pylist().count("correction"), "rival" in stored.column_names) == (1, True)


def test_one_of_its_images_can_be_forgotten(leafflow):
    assert "leaf@1" in leafflow("forget", CORRECTED, "--json").json["models"]
    assert leafflow("export", "features", "features.parquet", "--recipe", "leaf", "--json").json["rows"] == 24


def test_the_card_of_one_of_its_models_can_be_written_again(leafflow):
    version = Registry(Workspace.open(str(WORKSPACE))).resolve("leaf@1")
    card = version.card()
    assert b"Confusion matrix" in model_page(card, version.manifest(), stored_decision(card))
