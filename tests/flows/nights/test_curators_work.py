"""Corrections stay with their images, and tables that hold some are never written over."""

import shutil
from pathlib import Path

import pytest

from tests.support.herbarium import read_csv, write_csv
from tests.support.leaves import A, B, C, grow, leaf, put


@pytest.fixture
def review(leafflow):
    """The rows of review.csv, for a trained collection."""
    leafflow("run", grow("leaves", (A, B))).succeeded()
    leafflow("review", "--limit", 3, "--output", "review.csv").succeeded()
    return read_csv("review.csv")


def fill(rows, **cells):
    write_csv("review.csv", [rows[0] | cells, *(row | dict.fromkeys(cells, "") for row in rows[1:])])


def assert_kept(leafflow, phrase):
    before = Path("review.csv").read_bytes()
    for command in (("review", "--output"), ("export", "catalogue"), ("identify", "leaves", "--output")):
        leafflow(*command, "review.csv").refused(2, "review.csv", phrase)
    assert Path("review.csv").read_bytes() == before


def test_a_correction_goes_with_the_image_and_not_with_its_name(leafflow):
    put(f"leaves/{A}/IMG_0001.jpg", leaf(B, 0))
    leafflow("ingest", "leaves").succeeded()
    leafflow.correct({f"leaves/{A}/IMG_0001.jpg": B}).succeeded()
    Path(f"leaves/{A}/IMG_0001.jpg").rename(f"leaves/{A}/IMG_0001 (2).jpg")
    put(f"leaves/{A}/IMG_0001.jpg", leaf(A, 0))
    leafflow("ingest", "leaves").succeeded()
    assert leafflow.species() == {f"{A}/IMG_0001.jpg": A, f"{A}/IMG_0001 (2).jpg": B}


def test_a_correction_covers_a_view_that_comes_later(leafflow):
    put(f"leaves/{A}/7_a.jpg", leaf(B, 0))
    leafflow("ingest", "leaves").succeeded()
    leafflow.correct({f"leaves/{A}/7_a.jpg": B}).succeeded()
    put(f"leaves/{A}/7_b.jpg", leaf(B, 1))
    leafflow("ingest", "leaves").succeeded()
    assert set(leafflow.species().values()) == {B}


def test_a_table_means_the_image_that_was_reviewed_even_while_that_is_away(leafflow, review):
    fill(review, corrected_species=C)
    source = Path(review[0]["source"])
    shutil.move(source, "away.jpg")
    put(source, leaf(A, 70))
    leafflow("ingest", "leaves").succeeded()
    assert_kept(leafflow, "not stored yet")
    leafflow("review", "--apply", "review.csv").succeeded()
    assert C not in leafflow.species().values()
    shutil.move("away.jpg", source)
    leafflow("ingest", "leaves").succeeded()
    assert leafflow.species()[f"{source.parent.name}/{source.name}"] == C


@pytest.mark.parametrize("again", [{"corrected_species": "indet."}, {"notes": "ask about the hairs"}])
def test_a_table_may_be_replaced_only_while_all_of_it_is_stored(leafflow, review, again):
    fill(review, corrected_species=C)
    leafflow("review", "--apply", "review.csv").succeeded()
    fill(review, **{"corrected_species": C} | again)
    assert_kept(leafflow, "not stored yet")
    leafflow("review", "--apply", "review.csv").succeeded()
    leafflow("review", "--output", "review.csv").succeeded()


def test_a_note_alone_changes_no_label_and_comes_back_in_the_next_review(leafflow, review):
    fill(review, notes="check later")
    assert leafflow.json("review", "--apply", "review.csv") == {
        "corrected": 0,
        "images": 0,
        "notes": 1,
        "new_names": [],
    }
    assert read_csv(leafflow.json("review")["table"])[0] == review[0] | {"notes": "check later"}


def test_a_table_with_a_malformed_line_or_a_column_of_the_curators_own_is_kept(leafflow, review):
    fill(review, corrected_species=C)
    with open("review.csv", "a", encoding="utf-8") as table:
        table.write("a," * 20 + "z\n")
    assert_kept(leafflow, "line 5")
    fill(review, hairs="many")
    assert_kept(leafflow, "'hairs'")


def test_what_is_not_a_name_is_refused_before_anything_is_stored(leafflow, review):
    first, second = (row["source"] for row in review[:2])
    genus, epithet = A.split()
    refused = [
        "check later",
        "Check later",
        "Send upstairs",
        "torn lamina",
        "Email Anna",
        "Extra large",
        "wrong?",
        f"{A} maybe",
        f"{genus} later",
        "2027-01-05",
    ]
    for text in refused:
        leafflow.correct({first: C, second: text}).refused(2, "line 3", repr(text))
    leafflow.correct({first: f"{genus[0]}. {epithet}"}).refused(2, "abbreviated", A)
    assert leafflow.exported("corrections") == []
    for text in (
        "Quercus robur",
        "Phoebe nanmu (Oliv.) Gamble",
        "Viola sp.",
        "Violaceae",
        f"{A} or {B}",
        "?",
    ):
        leafflow.correct({first: text}).succeeded()


def test_the_review_and_identify_find_the_same_similar_specimens(leafflow, review):
    page = Path(leafflow.json("review", "--limit", 1)["report"]).read_text()
    [answer] = leafflow.json("identify", review[0]["source"], "--similar", 12)
    itself, *others = answer["similar"]
    assert (itself["source"], itself["distance"]) == (review[0]["source"], pytest.approx(0, abs=0.01))
    expected = [
        like["source"]
        for column, count in (("suggested", 2), ("species", 1))
        for like in [like for like in others if like["species"] == review[0][column]][:count]
    ]
    assert [part.partition('"')[0] for part in page.split('<figure title="')[2:]] == expected


def test_a_view_does_not_carry_a_correction_to_other_images(leafflow):
    for seed, name in enumerate(("7", "7_a", "8")):
        put(f"leaves/{A}/{name}.jpg", leaf(A, seed))
    leafflow("ingest", "leaves").succeeded()
    leafflow.correct({f"leaves/{A}/7.jpg": B}).succeeded()
    put(f"leaves/{A}/7.jpg", leaf(A, 9))
    shutil.copy(f"leaves/{A}/7_a.jpg", f"leaves/{A}/8_a.jpg")
    leafflow("ingest", "leaves").succeeded()
    assert [name for name, species in leafflow.species().items() if species == B] == [
        f"{A}/7_a.jpg",
        f"{A}/8_a.jpg",
    ]
