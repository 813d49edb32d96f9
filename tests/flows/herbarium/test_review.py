import re
from pathlib import Path

import pandas as pd
import pytest

from tests.support import herbarium as h
from tests.support.herbarium import read_csv, write_archive, write_csv
from tests.support.leaves import A, B, C


@pytest.fixture
def correct(herbarium, leafflow):
    def correct(**names):
        rows = [
            {"source": next(herbarium.scans.glob(f"*/{name}.jpg")), "corrected_species": text}
            for name, text in names.items()
        ]
        return leafflow("review", "--apply", write_csv("corrected.csv", rows), "--json")

    return correct


def test_the_wrong_label_comes_first_and_once_for_its_two_views(herbarium, leafflow):
    result = leafflow("review", "--limit", 100, "--json").json
    rows = read_csv(result["table"])
    assert (rows[0]["catalog_number"], rows[0]["species"], rows[0]["suggested"]) == ("XYZ0000", C, A)
    assert len(rows) == len({row["catalog_number"] for row in rows}) == h.UNNAMED
    probabilities = [float(row["label_probability"]) for row in rows]
    assert probabilities == sorted(probabilities)
    first_case = Path(result["report"]).read_text().split('class="case"')[1]
    assert first_case.count("data:image/jpeg") == 4
    assert first_case.count("/XYZ0000") == 1
    assert re.findall("<figcaption><b>(.*?)</b>", first_case) == [A, A, C]


def test_a_correction_survives_the_next_export_from_the_database(herbarium, leafflow, catalogue):
    assert leafflow("review", "--output", "review.xlsx").code == 0
    table = pd.read_excel("review.xlsx", dtype=str)
    table.loc[0, "corrected_species"] = A.lower()
    table.to_excel("review.xlsx", index=False)
    leafflow("review", "--output", "review.xlsx").refused(2, "corrections that are not stored yet")
    done = leafflow("review", "--apply", "review.xlsx", "--json").json
    assert done == {"corrected": 1, "images": 2, "notes": 0, "new_names": []}
    listed = leafflow("review", "--limit", 100, "--output", "review.xlsx", "--json").json["specimens"]
    assert "XYZ0000" not in [row["catalog_number"] for row in listed]

    tonight = write_archive("tonight", XYZ0000=f"{C} Pers.")
    result = leafflow("run", herbarium.scans, "--labels", tonight, "--classifier", "lda", "--json").json
    assert result["train"]["accuracy"] > herbarium.train["accuracy"]
    for row in map(catalogue().get, ("XYZ0000", "XYZ0000_b")):
        assert (row["species"], row["label_origin"], row["occurrence_id"]) == (
            A,
            "correction",
            "urn:specimen:0",
        )


def test_a_label_that_the_database_has_put_right_is_no_longer_listed(herbarium, leafflow):
    assert leafflow("ingest", herbarium.scans, "--labels", write_archive("tonight", XYZ0000=A)).code == 0
    listed = leafflow("review", "--limit", 100, "--json").json["specimens"]
    assert len(listed) == h.UNNAMED - 1
    assert "XYZ0000" not in [row["catalog_number"] for row in listed]


def test_a_correction_can_cast_doubt_bring_a_new_name_and_be_undone(correct, catalogue):
    before = catalogue()
    names = {"ABC0001": "indet.", "XYZ0002": "Synthetica serata", "ABC0003": "-", "XYZ0004": "Acer sp."}
    assert correct(**names).json["new_names"] == ["Acer", "Synthetica serata"]
    rows = catalogue()
    assert [rows[name]["species"] for name in (*names, "ABC0001_b")] == [
        "",
        "Synthetica serata",
        A,
        "Acer",
        "",
    ]
    assert correct(**dict.fromkeys(names, "Undo")).code == 0
    assert catalogue() == before


def test_confirming_a_genus_keeps_the_species(herbarium, leafflow, catalogue):
    row = {"sha256": catalogue()["ABC0003"]["sha256"], "species": "Synthetica"}
    table = write_csv("genera.csv", [row | {"corrected_species": "Synthetica"}])
    assert leafflow("review", "--apply", table).code == 0
    assert [catalogue()["ABC0003"][column] for column in ("species", "label_origin")] == [A, "correction"]


@pytest.mark.parametrize(
    ("names", "phrase"),
    [
        ({"ABC0003": B, "XYZ0002": "ok"}, "line 3: no label has the name 'ok'"),
        ({"ABC0001": B, "ABC0001_b": C}, "lines 2 and 3 name one specimen differently"),
        ({"ABC0001": ""}, "nothing in corrected_species"),
    ],
)
def test_a_faulty_table_of_corrections_changes_nothing(correct, catalogue, names, phrase):
    correct(**names).refused(2, phrase)
    assert "correction" not in {row["label_origin"] for row in catalogue().values()}


def test_a_correction_for_an_unknown_image_is_refused(herbarium, leafflow):
    table = write_csv("other.csv", [{"source": "elsewhere.jpg", "corrected_species": A}])
    leafflow("review", "--apply", table).refused(2, "line 2: no such image")
