"""What the gate lets through after a bad night, and whose answers are exported."""

import shutil
from pathlib import Path

from tests.support.leaves import A, B, C, grow, leaf, put


def answers(leafflow, *options):
    rows = leafflow.exported("identifications", "--format", "plain", *options)
    return {Path(row["source"]).name: int(row["version"]) for row in rows}


def test_a_model_trained_while_most_images_were_away_is_held(leafflow):
    grow("images", (A, B), range(12))
    leafflow.night("images")
    Path(f"images/{A}/11.jpg").unlink()
    assert leafflow.night("images")["train"]["promoted"]
    for file in Path("images").glob("*/[3-9].jpg"):
        file.unlink()
    held = leafflow.night("images")["train"]
    assert not held["promoted"]
    assert "lost 14 of the production model's 23 images" in held["reason"]


def test_a_rollback_holds_until_its_cause_changes_or_a_person_promotes(leafflow):
    grow("images", (A, B))
    put("images/stranger.jpg", leaf(A, 50))
    leafflow.night("images")
    grow("images", [C])
    assert leafflow.night("images")["train"]["promoted"]
    assert answers(leafflow) == {"stranger.jpg": 2}
    leafflow("models", "rollback").succeeded()
    assert (answers(leafflow), answers(leafflow, "--model", "quick@2")) == (
        {"stranger.jpg": 1},
        {"stranger.jpg": 2},
    )

    assert "quick@2 was rolled back" in leafflow.json("run", "images")["train"]["reason"]
    put(f"images/{A}/honest.jpg", leaf(A, 60))
    Path(f"images/{C}/0.jpg").unlink()
    assert not leafflow.night("images")["train"]["promoted"]
    shutil.rmtree(f"images/{C}")
    assert leafflow.night("images")["train"]["promoted"]

    leafflow("models", "rollback").succeeded()
    assert not leafflow.json("train")["promoted"]
    leafflow("models", "promote", "quick").succeeded()
    assert leafflow.json("train")["promoted"]


def test_answers_follow_their_images_and_end_with_them(leafflow):
    grow("images", (A, B))
    for name in ("kept", "moved", "deleted", "replaced"):
        put(f"images/{name}.jpg", leaf(A, 50 + len(name)))
        put(f"outside/{name}-outside.jpg", leaf(B, 50 + len(name)))
    leafflow.night("images")
    leafflow("identify", "outside").succeeded()
    Path("images/moved.jpg").rename("images/renamed.jpg")
    for folder, ending in (("images", ""), ("outside", "-outside")):
        Path(f"{folder}/deleted{ending}.jpg").unlink()
        put(f"{folder}/replaced{ending}.jpg", leaf(C, len(folder)))
    leafflow("ingest", "images").succeeded()
    assert set(answers(leafflow)) == {"kept.jpg", "renamed.jpg", "kept-outside.jpg", "moved-outside.jpg"}

    before = {row["associatedMedia"]: row["identificationID"] for row in leafflow.exported("identifications")}
    leafflow("train").succeeded()
    assert leafflow.exported("identifications") == []
    leafflow("identify", "images/kept.jpg", "--keep-known", 1).succeeded()
    assert "Left out: 3 images" in leafflow("export", "identifications", "out.csv").out
    [row] = leafflow.exported("identifications")
    assert row["identificationID"] == before[row["associatedMedia"]]
