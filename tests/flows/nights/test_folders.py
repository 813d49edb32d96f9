"""Folders are labels only when they are names."""

import shutil
from pathlib import Path

from tests.support.herbarium import write_csv
from tests.support.leaves import A, B, C, grow, leaf, put


def test_a_night_of_dated_folders_is_identified_and_never_learnt(leafflow):
    grow("images", (A, B))
    for seed in range(20, 24):
        put(f"images/incoming/2027-01-05/IMG_00{seed}.JPG", leaf(B, seed))
    result = leafflow.night("images")
    assert (result["train"]["species"], result["identified"]) == (sorted([A, B]), 4)
    assert result["ingest"]["labels"]["origins"] == {"folders": 12}
    assert {row["scientificName"] for row in leafflow.exported("identifications")} == {B}


def test_an_unclear_level_gives_no_labels_until_a_depth_is_named(leafflow):
    for site in ("north", "south"):
        for code, species in (("V01", A), ("V02", B)):
            put(f"images/{site}/{code}/1.jpg", leaf(species, len(site + code) + ord(site[0])))
    summary = leafflow("ingest", "images").succeeded().out
    for phrase in ("Labels: none.", "'north' or 'V01'", "--folder-labels DEPTH"):
        assert phrase in summary
    assert "Labels: 4 from folders." in leafflow("ingest", "images", "--folder-labels", 2).out
    assert leafflow.json("ingest", "images")["labels"]["changed"] == 0
    assert set(leafflow.species().values()) == {"V01", "V02"}
    assert leafflow.night("images", folder_labels="off")["ingest"]["labels"]["origins"] == {}
    leafflow("ingest", "images", "--folder-labels", "0").refused(2, "--folder-labels", "depth")


def test_folder_labels_come_back_after_a_night_on_which_most_were_away(leafflow):
    grow("images")
    write_csv("few.csv", [{"file": f"{A}/{seed}.jpg", "species": "Synthetica nova"} for seed in range(5)])
    leafflow("ingest", "images", "--labels", "few.csv").succeeded()
    before = leafflow.species()
    Path("away").mkdir()
    for species in (B, C):
        shutil.move(f"images/{species}", "away")
    leafflow("ingest", "images").succeeded()
    for species in (B, C):
        shutil.move(f"away/{species}", "images")
    leafflow("ingest", "images").succeeded()
    assert leafflow.species() == before
    assert set(before.values()) == {A, B, C, "Synthetica nova"}


def test_the_gate_holds_a_class_that_is_unlike_the_names_it_has(leafflow):
    grow("images", (A, B))
    leafflow.night("images")
    for seed in range(5):
        put(f"images/Greenhouse/{seed}.jpg", leaf(C, seed))
    held = leafflow.night("images")["train"]
    assert not held["promoted"]
    assert "'Greenhouse', do not look like" in held["reason"]
    Path("images/Greenhouse").rename(f"images/{C}")
    assert leafflow.night("images")["train"]["promoted"]


def test_a_model_that_learnt_a_date_gives_way_to_one_that_has_not(leafflow):
    grow("images", (A, B))
    rows = [
        {"file": put(f"images/2027-01-05/{n}.jpg", leaf(C, n)), "species": "2027-01-05"} for n in range(4)
    ]
    assert "2027-01-05" in leafflow.night("images", labels=write_csv("old.csv", rows))["train"]["species"]
    assert leafflow.night("images", labels="")["train"]["promoted"]
