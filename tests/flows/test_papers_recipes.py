"""The papers' recipes where any recipe goes, and the sandalwood paper's census of trees."""

import csv
from pathlib import Path

import pytest

from leafflow_tasks.identify import few_images
from tests.support.leaves import A, B, C, put
from tests.support.shapes import scan

TREES = {"T1": [A, A, A, B], "T2": [A, A], "T3": [B, B, B]}


def reference(each=6):
    for species in (A, B, C):
        for seed in range(each):
            put(f"known/{species}/{seed}.jpg", scan(species, seed))
    return "known"


@pytest.mark.parametrize(
    ("recipe", "classifier", "width"), [("diruberto2014", "svm", 138), ("ariyapadath2021", "knn", 1448)]
)
def test_ingest_train_identify_and_export(leafflow, recipe, classifier, width):
    assert leafflow("ingest", reference(), "--recipe", recipe, "--json").json["processed"] == 18
    model = leafflow("train", "--recipe", recipe, "--classifier", classifier, "--json").json
    assert (model["model"], model["classifier"]) == (recipe, classifier)
    [answer] = leafflow("identify", put("new.jpg", scan(B, 50)), "--keep-known", 1, "--json").json
    assert answer["species"] == B
    leafflow("export", "features", "features.csv").succeeded()
    with open("features.csv", encoding="utf-8-sig") as stream:
        assert len(next(csv.reader(stream))[3:]) == width


def test_a_census_of_trees(leafflow, monkeypatch):
    assert (
        leafflow("run", reference(10), "--recipe", "sandalwood", "--json").json["train"]["classifier"]
        == "pnn"
    )
    table = ["file,tree"]
    for tree, leaves in TREES.items():
        for number, species in enumerate(leaves):
            put(f"plot/{tree}/{tree}_{number}.jpg", scan(species, 50 + len(table)))
            table.append(f"{tree}_{number}.jpg,{tree}")
    put("trees.csv", "\n".join(table).encode())
    put("info.csv", f"scientificName,Status\n{A} L.,<b>Protected\n".encode())
    asked = "identify", "plot", "--keep-known", 1, "--species-info", "info.csv"

    def census(*grouping):
        return [
            (Path(row["source"]).name, row["species"], row["agreeing"], row["plants_of_species"], row["info"])
            for row in leafflow(*asked, *grouping, "--json").json
        ]

    protected = {"Status": "<b>Protected"}
    expected = [("T1", A, 3, 2, protected), ("T2", A, 2, 2, protected), ("T3", B, 3, 1, None)]
    assert census("--group-by", "folder", "--output", "census.csv") == expected
    assert census("--pattern", r"^(T\d+)_", "--output", "census.html") == expected
    assert census("--group-by", "tree", "--labels", "trees.csv") == expected
    with open("census.csv", encoding="utf-8-sig") as stream:
        assert [row["info.Status"] for row in csv.DictReader(stream)] == ["<b>Protected"] * 2 + [""]
    assert "Status: &lt;b&gt;Protected" in Path("census.html").read_text("utf-8")
    summary = [" ".join(line.split()) for line in leafflow(*asked, "--group-by", "folder").out.splitlines()]
    assert {f"{A} 2", f"{B} 1"} <= set(summary)

    monkeypatch.setattr(few_images, "_FEW", 2)
    assert census("--group-by", "folder") == expected
