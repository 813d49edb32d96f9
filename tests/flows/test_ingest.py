import json
import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

import leafcore
from leafflow_tasks.storage.uris import locate
from leafflow_tasks.store.features import key_array
from tests.support.leaves import A, B, grow, leaf, put
from tests.support.stores import contents, feature_store, features, images

WORKSPACE = "leafflow-workspace"


def counts(result):
    names = ("found", "processed", "unchanged", "duplicates", "skipped", "removed")
    return {name: result[name] for name in names if result[name]}


@pytest.fixture(params=["disk", "s3"])
def root(request, tmp_path):
    return str(tmp_path) if request.param == "disk" else request.getfixturevalue("s3")


def test_life_of_a_collection(leafflow, root):
    source, workspace = grow(f"{root}/leaves", (A, B), range(3)), f"{root}/work #1 [%20]"

    def ingest():
        return leafflow("ingest", source, "--workspace", workspace, "--json")

    assert counts(ingest().json) == {"found": 6, "processed": 6}
    store, rows = feature_store(workspace), images(workspace)
    keys = key_array([row["key"] for row in rows])
    direct = leafcore.LeafFeatures("leaf").fit_transform([locate(row["source"]).read() for row in rows])
    np.testing.assert_array_equal(store.read_matrix(store.files_holding(keys), keys), direct)
    assert counts(ingest().json) == {"found": 6, "unchanged": 6}

    put(f"{source}/{A}/new.jpg", leaf(A, 3))
    put(f"{source}/{A}/0.jpg", leaf(A, 4))
    put(f"{source}/{A}/copy.jpg", leaf(A, 1))
    put(f"{source}/{B}/renamed.jpg", leaf(B, 0))
    for name in ("0.jpg", "1.jpg"):
        locate(f"{source}/{B}/{name}").remove()
    assert counts(ingest().json) == {
        "found": 7,
        "processed": 2,
        "unchanged": 4,
        "duplicates": 1,
        "removed": 2,
    }
    assert [row["path"] for row in images(workspace) if row["name"] == B] == [
        f"{B}/2.jpg",
        f"{B}/renamed.jpg",
    ]

    before = contents(workspace)
    locate(source).remove()
    ingest().refused(2, source, "check the path")
    put(f"{source}/README.txt", b"The disk is not mounted.")
    ingest().refused(2, "no images", "nothing was changed")
    assert contents(workspace) == before


def test_second_run_reads_no_image_and_needs_no_cluster(leafflow, tmp_path):
    source = grow(tmp_path / "leaves", [A], range(2))
    leafflow("ingest", source).succeeded()
    # Only workers read images, and there are none at that address.
    result = leafflow("ingest", source, "--scheduler", "tcp://127.0.0.1:1", "--json").json
    assert (result["unchanged"], result["failed"]) == (2, [])


def test_copies_count_once_and_those_under_two_species_are_left_out(leafflow, tmp_path):
    source = grow(tmp_path / "leaves", (A, B), range(5))
    put(source / A / "z.jpg", leaf(A, 0))
    put(source / B / "z.jpg", leaf(A, 1))
    result = leafflow("run", source, "--classifier", "lda", "--json").json
    assert counts(result["ingest"]) == {"found": 12, "processed": 10, "duplicates": 2}
    assert len(features(WORKSPACE)) == 10
    [conflict] = result["ingest"]["conflicts"]
    assert set(conflict["sources"]) == {str(source / A / "1.jpg"), str(source / B / "z.jpg")}
    assert result["train"]["images"] == 9


def test_bad_files_fail_alone_with_their_reasons(leafflow, tmp_path):
    source = grow(tmp_path / "leaves", [A], range(8))
    put(source / "blank.png", cv2.imencode(".png", np.full((64, 64, 3), 255, np.uint8))[1].tobytes())
    put(source / "empty.jpg", b"")
    put(source / "half.jpg", leaf(A, 0)[:1500])
    with (source / "huge.tif").open("wb") as sparse:
        sparse.truncate(3 * 10**9)
    (source / "link.jpg").symlink_to("nowhere.jpg")
    (source / "loop.jpg").symlink_to("loop.jpg")
    expected = {
        "blank": "no leaf",
        "empty": "empty",
        "half": "truncated",
        "huge": "limit",
        "link": "No such",
        "loop": "links",
    }
    result = leafflow("ingest", source, "--json").json
    stored = {Path(row["path"]).stem: row["reason"] for row in images(WORKSPACE) if row["reason"]}
    assert stored == {Path(row["source"]).stem: row["reason"] for row in result["failed"]}
    assert {name: expected[name] for name in stored if expected[name] in stored[name]} == expected
    assert result["processed"] == len(features(WORKSPACE)) == 8
    assert leafflow("ingest", source, "--json").json["still_failed"] == 4
    assert len(leafflow("ingest", source, "--retry-failed", "--json").json["failed"]) == 6


def test_names_as_people_write_them(leafflow, root):
    names = [
        "a b.jpg",
        "Ähre é.JPG",
        "a[1].jpg",
        "a1.jpg",
        "#2.jpeg",
        "100%.jpg",
        "a%20b.jpg",
        "a+b?.png",
        "*.Tif",
    ]
    source = f"{root}/my [leaves] 50%"
    for seed, name in enumerate(names):
        put(f"{source}/{A}/{name}", leaf(A, seed))
    litter = [
        ".hidden.jpg",
        "._a1.jpg",
        "Thumbs.db",
        "a1.xmp",
        "a1.CR2",
        "a1.jpg.json",
        "__MACOSX/a.jpg",
        ".cache/a.jpg",
    ]
    for name in litter:
        put(f"{source}/{A}/{name}", leaf(B, 0))
    inside = f"{source}/workspace"
    put(f"{inside}/demo/drawn.jpg", leaf(B, 1))
    result = leafflow("ingest", source, "--workspace", inside, "--json").json
    assert counts(result) == {"found": len(names), "processed": len(names), "skipped": len(litter)}
    assert {row["path"]: row["size"] for row in images(inside)} == {
        f"{A}/{name}": len(leaf(A, seed)) for seed, name in enumerate(names)
    }
    again = leafflow("ingest", source, "--workspace", inside, "--json").json
    assert counts(again) == {"found": len(names), "unchanged": len(names), "skipped": len(litter)}


def test_collections_keep_apart(leafflow, tmp_path):
    first, second = grow(tmp_path / "2023/scans", [A], range(2)), grow(tmp_path / "2024/scans", [B], range(2))
    names = [leafflow("ingest", source, "--json").json["collection"] for source in (first, second)]
    assert names[0] == "scans" != names[1]
    other = grow(tmp_path / "other", [B], [5])
    leafflow("ingest", other, "--collection", "scans").refused(2, str(first), "--collection")
    moved = shutil.move(first, tmp_path / "moved")
    assert counts(leafflow("ingest", moved, "--collection", "scans", "--json").json) == {
        "found": 2,
        "unchanged": 2,
    }
    assert [row["collection"] for row in images(WORKSPACE)] == [names[0]] * 2 + [names[1]] * 2


@pytest.mark.parametrize("command", [["status"], ["compact"], ["train"], ["ingest", "leaves"]])
def test_workspace_from_a_newer_release(leafflow, command):
    grow("leaves", [A], [0])
    put(f"{WORKSPACE}/leafflow-workspace.json", json.dumps({"format": 99}).encode())
    leafflow(*command).refused(2, "newer release", "upgrade")
    assert os.listdir(WORKSPACE) == ["leafflow-workspace.json"]
