"""Collections move, lose images and are removed."""

import os
import shutil
from pathlib import Path

import pytest

from leafflow_tasks.identify import few_images
from tests.support.herbarium import write_csv
from tests.support.leaves import A, B, C, grow, leaf, put


def names(leafflow):
    return [row["name"] for row in leafflow.json("collections", "list")]


def test_a_moved_source_is_the_same_collection_without_the_species_that_it_lost(leafflow, monkeypatch):
    leafflow("run", grow("leaves")).succeeded()
    Path("leaves").rename("photos")
    shutil.rmtree(f"photos/{C}")
    monkeypatch.setattr("leafflow_tasks.extract.describing._extract", None)
    result = leafflow.json("run", "photos")
    assert (result["ingest"]["collection"], result["ingest"]["unchanged"]) == ("leaves", 12)
    assert (result["train"]["species"], names(leafflow)) == (sorted([A, B]), ["leaves"])
    assert all("/photos/" in row["source"] for row in leafflow.exported("catalogue"))


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_project_folder_takes_its_collection_and_table_along(leafflow, monkeypatch, tmp_path, carry):
    for number, species in enumerate((A, B)):
        put(f"project/data/scans/{number}.jpg", leaf(species, 0))
    write_csv("project/labels.csv", [{"file": "0.jpg", "species": A}, {"file": "1.jpg", "species": A}])
    monkeypatch.chdir("project")
    leafflow("ingest", "data/scans", "--labels", "labels.csv").succeeded()
    monkeypatch.chdir(carry(tmp_path / "project", tmp_path / "elsewhere"))
    write_csv("labels.csv", [{"file": "0.jpg", "species": A}, {"file": "1.jpg", "species": B}])
    assert "It has moved here from" in leafflow("ingest", "data/scans").succeeded().out
    assert (names(leafflow), leafflow.species()) == (["scans"], {"scans/0.jpg": A, "scans/1.jpg": B})


def test_answers_go_with_a_collection_to_its_copy(leafflow):
    leafflow("run", grow("leaves", (A, B))).succeeded()
    leafflow("identify", "leaves").succeeded()
    leafflow("ingest", shutil.copytree("leaves", "copy"), "--collection", "leaves").succeeded()
    answered = [row["source"] for row in leafflow.exported("identifications", "--format", "plain")]
    assert sorted(answered) == sorted(str(file) for file in Path("copy").resolve().glob("*/*"))


def test_other_images_under_the_same_names_are_not_the_collection(leafflow):
    leafflow("ingest", grow("first", [A], range(3))).succeeded()
    for seed in range(3):
        put(f"second/{A}/{seed}.jpg", leaf(B, seed))
    leafflow("ingest", "second", "--collection", "first").refused(2, "holds the images of", "has others")
    shutil.rmtree("first")
    leafflow("ingest", "second").succeeded()
    assert [row["missing"] for row in leafflow.json("collections", "list")] == [True, False]


def test_a_move_below_the_old_place_is_one_and_a_few_copies_are_none(leafflow):
    leafflow("ingest", grow("leaves")).succeeded()
    Path("leaves").rename("away")
    put(f"poster/{A}/0.jpg", leaf(A, 0))
    assert leafflow.json("ingest", "poster")["collection"] == "poster"
    shutil.move("away", "leaves/scans")
    assert leafflow.json("ingest", "leaves/scans")["collection"] == "leaves"


def test_a_removed_collection_is_neither_trained_on_nor_exported(leafflow):
    leafflow("ingest", grow("old", [C])).succeeded()
    leafflow("run", grow("new", (A, B))).succeeded()
    leafflow("identify", "old", "new").succeeded()
    leafflow("collections", "remove", "olt").refused(2, "did you mean 'old'")
    assert leafflow.json("collections", "remove", "old")["removed"] == 6
    assert len(leafflow.exported("identifications", "--format", "plain")) == 12
    assert (leafflow.json("train")["species"], names(leafflow)) == (sorted([A, B]), ["new"])
    assert len(os.listdir(f"old/{C}")) == 6


def test_training_says_when_a_source_is_missing(leafflow):
    leafflow("ingest", grow("leaves")).succeeded()
    shutil.rmtree("leaves")
    assert "its source is missing: leaves" in leafflow("train").succeeded().out


def test_files_of_one_size_and_time_that_swap_names_keep_their_answers(leafflow, monkeypatch):
    leafflow("run", grow("leaves", (A, B))).succeeded()
    monkeypatch.setattr(few_images, "_FEW", 0)
    for name, species in (("one", A), ("two", B)):
        os.utime(put(f"new/{name}.jpg", leaf(species, 50).ljust(50_000, b"\0")), (1e9, 1e9))

    def answers():
        return [row["top"][0]["species"] for row in leafflow.json("identify", "new")]

    assert answers() == [A, B]
    for old, new in (("one", "spare"), ("two", "one"), ("spare", "two")):
        os.rename(f"new/{old}.jpg", f"new/{new}.jpg")
    assert answers() == [B, A]
