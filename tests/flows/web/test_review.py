"""Decisions at the desk, checked by what the commands then say."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from leafflow_tasks.storage.delta import AppendOnlyTable
from leafflow_tasks.store.catalogue import Snapshot, labels_table
from leafflow_tasks.store.workspace import Workspace
from tests.support.desk import TOKEN, Client, desk_here, form_of, pictured, sha256, words
from tests.support.herbarium import DOUBTFUL, GENUS_ONLY, MISLABELLED, UNNAMED, barcode, write_csv
from tests.support.leaves import A, B, C, D, grow, leaf, put
from tests.support.runs import started
from tests.support.services import BIN

WRONG = barcode(MISLABELLED)


def names(leafflow):
    return {Path(row["source"]).stem: row["species"] for row in leafflow.exported("catalogue")}


def stored_corrections(workspace):
    rows = labels_table(Workspace.open(workspace)).read().to_pylist()
    decided = [row | {"sequence": 0} for row in rows if row["origin"] in ("correction", "note")]
    return sorted(decided, key=str)


def test_a_correction_is_the_one_that_review_apply_stores(leafflow, desk, scans):
    shutil.copytree("leafflow-workspace", "other")
    page = desk.page("/review", queue="doubts")
    form = form_of(page)
    [listed, *_] = leafflow.json("review")["specimens"]
    assert (form["image"], form["label"], form["suggested"]) == (listed["sha256"], C, A)

    drawn_as = {sha256(path): int(name[3:7]) // 10 for name, path in scans.items() if name != "stray"}
    assert [drawn_as[example] for example in pictured(page)] == [2, 2, 2, 0, 0, 0]
    assert not {sha256(scans[WRONG]), sha256(scans[f"{WRONG}_b"])} & set(pictured(page))

    assert f"A. Curator named it {A}" in words(desk.decide(page, "accept", notes="by its margin"))
    row = {"sha256": form["image"], "corrected_species": A, "notes": "by its margin", "curator": "A. Curator"}
    leafflow("review", "--apply", write_csv("filled.csv", [row]), "--workspace", "other").succeeded()
    assert stored_corrections("leafflow-workspace") == stored_corrections("other")
    assert [names(leafflow)[view] for view in (WRONG, f"{WRONG}_b")] == [A, A]
    [exported] = leafflow.exported("corrections")
    assert exported["identifiedBy"] == "A. Curator"
    assert exported["dateIdentified"]


def test_undo_goes_back_one_decision_at_a_time(leafflow, desk, scans):
    image, before = sha256(scans[WRONG]), names(leafflow)
    page = desk.decide(desk.page("/review", image=image), "correct", name=B, notes="first")
    page = desk.decide(page, "undetermined", notes="second")
    assert names(leafflow)[WRONG] == ""

    page = desk.decide(page, "undo")
    assert (names(leafflow)[WRONG], form_of(page)["notes"], form_of(page)["label"]) == (B, "first", B)
    page = desk.decide(page, "undo")
    assert (names(leafflow), form_of(page)["notes"], form_of(page)["label"]) == (before, "", C)
    assert "nothing to undo" in words(desk.decide(page, "undo"))
    assert form_of(desk.page("/review", queue="doubts"))["label"] == C


def test_a_confirmed_label_leaves_the_queue_and_stays_out(leafflow, scans):
    with desk_here() as desk:
        page = desk.page("/review", queue="doubts")
        image = form_of(page)["image"]
        page = desk.decide(page, "confirm")
        assert f"confirmed {C}" in words(page)
        assert form_of(page).get("image") != image
    with desk_here() as desk:
        assert form_of(desk.page("/review", queue="doubts")).get("image") != image
        assert "A. Curator confirmed" in words(desk.page(f"/specimens/{image}"))
    assert image not in [row["sha256"] for row in leafflow.json("review")["specimens"]]


def test_what_is_no_name_is_refused_and_what_was_typed_is_kept(leafflow, desk):
    page, before = desk.page("/review", queue="doubts"), names(leafflow)
    for typed, cause in [
        ({"name": "check this later"}, "not a plant name"),
        ({"name": f"{A[0]}. {A.split()[1]}"}, "abbreviated"),
        ({"name": " "}, "type a name"),
        ({"name": A, "curator": ""}, "give your name"),
    ]:
        refused = desk.decide(page, "correct", notes="kept", **typed)
        assert (refused.status_code, form_of(refused)["notes"]) == (400, "kept")
        assert cause in words(refused)
    assert names(leafflow) == before
    assert "check its spelling" in words(desk.decide(page, "correct", name="Viola arcuata Blume"))
    assert desk.page("/names", typed="vi ar").json() == ["Viola arcuata"]


def test_a_decision_that_cannot_be_stored_is_not_shown_as_saved(leafflow, desk, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    page = desk.page("/review", queue="doubts")
    monkeypatch.setattr(AppendOnlyTable, "commit", full)
    refused = desk.decide(page, "accept")
    assert refused.status_code == 503
    assert "Not saved" in words(refused)
    assert form_of(desk.page("/review", queue="doubts"))["label"] == C


@pytest.mark.parametrize("stored", [False, pytest.param(True, marks=pytest.mark.thorough)])
def test_answers_for_undetermined_sheets_are_accepted_or_rejected(leafflow, scans, stored):
    undetermined = [*(barcode(number) for number in (UNNAMED, DOUBTFUL, GENUS_ONLY)), "stray"]
    asking = "identify", *(scans[name] for name in undetermined), "--keep-known", 1
    if stored:
        leafflow(*asking).succeeded()
    with desk_here(keep_known=1) as desk:
        page, decided = desk.page("/review", queue="answers"), {}
        for action in ("reject", "accept", "reject", "undetermined"):
            decided[form_of(page)["image"]] = action, form_of(page)["suggested"]
            page = desk.decide(page, action)
        assert "Nothing is waiting" in words(page)
    with desk_here() as desk:
        assert "Nothing is waiting" in words(desk.page("/review", queue="answers"))

    leafflow(*asking).succeeded()
    answers = {row["sha256"]: row for row in leafflow.exported("identifications", "--format", "plain")}
    for name in undetermined:
        action, suggested = decided[image := sha256(scans[name])]
        assert suggested == (B if name == "stray" else A)
        assert (answers[image]["status"] == "rejected") == (action == "reject")
        if action == "reject":
            assert not answers[image]["determination"]
        elif action == "accept":
            assert names(leafflow)[name] == suggested


def test_a_conflict_is_settled(leafflow):
    grow("leaves")
    put(f"leaves/{B}/copy.jpg", leaf(A, 0))
    assert leafflow.json("ingest", "leaves")["in_conflict"] == 2
    with desk_here() as desk:
        assert "1 conflict " in words(desk.page("/"))
        page = desk.page("/review")
        assert {form_of(page)["label"], form_of(page)["suggested"]} == {A, B}
        assert "identical to" in words(page)
        assert "Nothing is waiting" in words(desk.decide(page, "correct", name=A))
        assert "0 conflicts" in words(desk.page("/"))
    assert leafflow.exported("conflicts") == []
    assert leafflow.species()[f"{B}/copy.jpg"] == A


def test_undo_restores_an_old_decision_with_its_date_and_its_conflict(leafflow, monkeypatch):
    def ingest(date):
        records = [{"file": "0.jpg", "scientificName": A, "dateIdentified": date}]
        leafflow("ingest", "scans", "--labels", write_csv("records.csv", records)).succeeded()

    image = sha256(put("scans/0.jpg", leaf(A, 0)))
    ingest("2020-01-01")
    with monkeypatch.context() as patch:
        patch.setattr(Snapshot, "next_sequence", lambda _: 1_700_000_000_000_000)
        row = {"sha256": image, "corrected_species": B, "curator": "B. Curator", "notes": "two\nlines"}
        leafflow("review", "--apply", write_csv("filled.csv", [row])).succeeded()
    ingest("2025-06-01")
    conflicts = leafflow.exported("conflicts")
    assert "on 2023-11-14" in conflicts[0]["detail"]
    with desk_here() as desk:
        page = desk.page("/review", queue="conflicts")
        assert form_of(page)["noted"] == "two lines"
        page = desk.decide(page, "accept")
        assert leafflow.exported("conflicts") == []
        assert "Conflicts 1" in words(desk.decide(page, "undo"))
    assert leafflow.exported("conflicts") == conflicts


def test_a_large_table_of_corrections_is_not_overwritten_unseen(leafflow, desk, scans, monkeypatch):
    page = desk.page("/review", image=sha256(scans[WRONG]))
    monkeypatch.setattr("leafflow_tasks.desk.watching._FEW_DECISIONS", 0)
    monkeypatch.setattr(
        "leafflow_tasks.desk.watching.Watcher._stamp_now", lambda _: Path("absent").read_text()
    )
    leafflow.correct({scans[WRONG]: D}).succeeded()
    assert desk.decide(page, "confirm").status_code == 409
    assert names(leafflow)[WRONG] == D


def test_a_rejection_does_not_let_another_views_answer_win(leafflow):
    leafflow("run", grow("leaves", seeds=range(10))).succeeded()
    views = [put(f"scans/ABC1_{view}.jpg", leaf(name, 30)) for view, name in (("a", A), ("b", B))]
    leafflow("ingest", "scans", "--pattern", r"(ABC\d)").succeeded()
    leafflow("identify", "scans", "--keep-known", 1).succeeded()
    with desk_here() as desk:
        desk.decide(
            desk.page("/review", queue="answers", image=sha256(views[0])), "reject"
        ).raise_for_status()
    assert leafflow.json("export", "identifications", "out.csv", "--min-precision", 0)["rows"] == 0


def test_the_runner_up_is_never_offered_as_the_models_answer(leafflow, scans):
    leafflow("train", "--rank", "genus").succeeded()
    with desk_here(model="quick-genus", keep_known=1) as desk:
        form = form_of(desk.page("/review", queue="answers", image=sha256(scans[barcode(GENUS_ONLY)])))
    assert (form["label"], form["suggested"]) == (A.split()[0], "")


def test_a_colleagues_model_does_not_hide_the_doubts(leafflow, scans):
    leafflow("run", grow("theirs", seeds=range(500, 505)), "--workspace", "other").succeeded()
    leafflow("models", "export", "quick", "theirs.zip", "--workspace", "other").succeeded()
    leafflow("models", "import", "theirs.zip").succeeded()
    with desk_here() as desk:
        assert form_of(desk.page("/review", queue="doubts"))["label"] == C


def test_two_curators_at_two_desks_lose_nothing(leafflow, desk, scans):
    with desk_here() as other:
        other.curator = "B. Curator"
        image = sha256(scans[WRONG])
        first, second = (client.page("/review", image=image) for client in (desk, other))
        first = desk.decide(first, "accept", notes="mine")
        overtaken = other.decide(second, "correct", name=D, notes="theirs")
        assert overtaken.status_code == 409
        assert "A. Curator has just decided" in words(overtaken)
        assert (form_of(overtaken)["name"], form_of(overtaken)["notes"]) == (D, "theirs")
        assert names(leafflow)[WRONG] == A
        other.decide(overtaken, "correct").raise_for_status()
        assert "B. Curator has decided on that specimen since" in words(desk.decide(first, "undo"))

        def correct(number):
            with Client((desk, other)[number % 2].url) as client:
                page = client.page("/review", image=sha256(scans[barcode(number)]))
                client.decide(page, "correct", name=D).raise_for_status()

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(correct, range(2, 10)))
        assert len(pictured(desk.page("/browse", species=D))) == 10 + 8 + 2
    assert {names(leafflow)[barcode(number)] for number in (0, *range(2, 10))} == {D}


def test_a_decision_shown_as_saved_survives_a_kill(leafflow, scans, tmp_path):
    with started(
        [BIN / "leafflow", "ui", "--port", 0, "--json"], tmp_path, LEAFFLOW_UI_TOKEN=TOKEN
    ) as process:
        said = process.stdout.readline()
        assert TOKEN not in said
        with Client(json.loads(said)["url"]) as desk:
            assert "Saved" in words(desk.decide(desk.page("/review", queue="doubts"), "accept"))
            process.kill()
    assert names(leafflow)[WRONG] == A
