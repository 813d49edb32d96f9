"""A collection's labels are what its tables say now."""

import json
from pathlib import Path

import pytest

from tests.support.herbarium import write_csv
from tests.support.leaves import A, B, C, leaf, put


def table(file, *rows):
    return write_csv(file, [{"file": f"{number}.jpg", "species": name} for number, name in rows])


@pytest.fixture
def labels(leafflow):
    for number in range(6):
        put(f"scans/{number}.jpg", leaf(A, number))
    leafflow("ingest", "scans", "--labels", table("own.csv", *((n, A) for n in range(6)))).succeeded()

    def labels(*options):
        leafflow("ingest", "scans", *options).succeeded()
        return list(leafflow.species().values())

    return labels


def test_a_row_that_is_deleted_or_contradicted_gives_no_label(leafflow, labels):
    table("own.csv", (1, A), (1, B), (2, A), (3, A), (4, A), (5, A))
    assert labels() == ["", "", A, A, A, A]
    assert [(row["kind"], Path(row["source"]).name) for row in leafflow.exported("conflicts")] == [
        ("rows", "1.jpg")
    ]


def test_a_table_in_addition_changes_its_rows_and_both_are_read_every_time(labels):
    assert labels("--labels", table("few.csv", (0, B), (1, B))) == [B, B, A, A, A, A]
    table("own.csv", (0, A), (1, A), (2, C), (4, A), (5, A))
    table("few.csv", (0, B))
    assert labels() == [B, A, C, "", A, A]
    assert labels("--labels", "own.csv") == [A, A, C, "", A, A]


def test_a_new_edition_under_another_name_replaces_the_old_one(leafflow, labels):
    newer = table("newer.csv", *((n, A) for n in range(5)))
    assert "No longer read" in leafflow("ingest", "scans", "--labels", newer).out
    Path("own.csv").unlink()
    assert labels() == [A] * 5 + [""]


def test_several_tables_are_all_that_count(labels):
    first, second = table("first.csv", (0, B), (1, B)), table("second.csv", (1, C))
    assert labels("--labels", first, "--labels", second) == [B, C, "", "", "", ""]
    assert labels("--labels", "", "--labels", second) == ["", C, "", "", "", ""]
    assert labels("--labels", "") == [""] * 6


def test_a_table_that_has_gone_costs_no_label_in_silence(leafflow, labels):
    Path("own.csv").rename("renamed.csv")
    leafflow("ingest", "scans", "--labels", table("few.csv", (0, B))).refused(2, "own.csv, which has gone")
    assert labels("--labels", "renamed.csv") == [A] * 6


def as_format_1_left_it(last_table):
    file = Path("leafflow-workspace/collections/scans.json")
    stored = json.loads(file.read_text())
    kept = {key: stored[key] for key in ("name", "source", "recipe", "pattern", "masks", "fingerprints")}
    file.write_text(json.dumps(kept | {"labels": str(Path(last_table).resolve()), "folder_labels": False}))


def test_labels_of_a_table_that_format_1_did_not_remember_stay(labels):
    labels("--labels", table("few.csv", (0, B)))
    as_format_1_left_it("few.csv")
    assert labels() == labels() == [B, A, A, A, A, A]
    assert labels("--labels", table("own.csv", *((n, C) for n in range(5)))) == [C] * 5 + [""]


def test_a_row_deleted_under_format_1_goes_at_the_first_ingest(labels):
    as_format_1_left_it(table("own.csv", *((n, A) for n in range(5))))
    assert labels() == [A] * 5 + [""]


def test_a_night_with_few_images_does_not_make_a_partial_table_the_whole(labels):
    Path("away").mkdir()
    for number in range(2, 6):
        Path(f"scans/{number}.jpg").rename(f"away/{number}.jpg")
    for _ in range(2):
        assert labels("--labels", table("few.csv", (0, B), (1, B))) == [B, B]
    for file in Path("away").iterdir():
        file.rename(f"scans/{file.name}")
    assert labels() == [B, B, A, A, A, A]
