import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from deltalake import DeltaTable

from leafcore.errors import InputError
from leafflow_tasks.ingest.listing import list_images
from leafflow_tasks.ingest.settling import settle_collection
from leafflow_tasks.storage.delta import AppendOnlyTable
from leafflow_tasks.storage.uris import locate
from leafflow_tasks.store.collections import all_collections
from leafflow_tasks.store.workspace import Workspace
from tests.support.services import s3fs


@pytest.fixture(params=["disk", "s3"])
def root(request, tmp_path):
    return locate(tmp_path if request.param == "disk" else request.getfixturevalue("s3"))


def test_names_are_never_patterns(root):
    for name in ("a1", "a[1]", "a*"):
        (root / name).write(name.encode())
    assert (root / "a[1]").read() == b"a[1]"
    (root / "a[1]").remove()
    (root / "a*").remove()
    assert root.children() == ["a1"]


def test_reading_gives_the_stamp_that_listing_does(root):
    (root / "deep/file").write(b"content")
    [entry] = root.walk()
    assert (root / entry.path).read_stamped() == (b"content", entry.stamp)


def test_one_of_many_creators_wins(root):
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map((root / "claim").create, [bytes([number]) for number in range(8)]))
    assert won.count(True) == 1
    assert (root / "claim").read() == bytes([won.index(True)])


def test_interrupted_write_leaves_the_old_content(root):
    def interrupted():
        with (root / "file").writing() as stream:
            stream.write(b"half")
            raise KeyboardInterrupt

    (root / "file").write(b"old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [(root / name).read() for name in root.children()] == [b"old"]


def test_concurrent_appends_all_land_once(root):
    def table():
        return AppendOnlyTable(root / "table", pa.schema({"number": pa.int64()}))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: table().append(pa.table({"number": [number]})), range(12)))
    assert table().merge_small_files(tolerated=1) == 11
    assert sorted(table().read()["number"].to_pylist()) == list(range(12))


def test_one_column_of_a_large_file(root):
    rows = pa.table({"bulk": np.random.default_rng(0).random(200_000), "number": np.arange(200_000)})
    table = AppendOnlyTable(root / "table", rows.schema)
    table.commit([table.write_file(rows)])
    assert table.read(["number"]) == rows.select(["number"])


def test_commit_made_twice_adds_its_rows_once(tmp_path):
    table = AppendOnlyTable(locate(tmp_path), pa.schema({"number": pa.int64()}))
    file = table.write_file(pa.table({"number": [1]}))
    table.commit([file])
    table.commit([file])
    assert len(table.read()) == len(DeltaTable(tmp_path).file_uris()) == 1


def test_listing_passes_over_loops_pipes_and_undecodable_names(tmp_path):
    (tmp_path / "a.jpg").touch()
    (tmp_path / "again").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe.jpg")
    (tmp_path / os.fsdecode(b"latin-\xe9.jpg")).touch()
    listing = list_images(locate(tmp_path))
    assert list(listing.images.values("path")) == ["a.jpg"]
    assert listing.unnameable == [f"{tmp_path}/latin-\\xe9.jpg"]


def test_files_removed_during_a_listing_are_left_out(tmp_path):
    root = locate(tmp_path)
    for name in ("a", "b", "folder/c"):
        (root / name).write(b"")
    entries = root.walk()
    assert next(entries).path == "a"
    (root / "b").remove()
    (root / "folder").remove()
    assert list(entries) == []


def test_disk_unmounted_during_a_listing_is_an_error(tmp_path):
    root = locate(tmp_path)
    for name in ("a/1", "b/1"):
        (root / name).write(b"")
    entries = root.walk()
    next(entries)
    (root / "a").remove()
    (root / "b").remove()
    with pytest.raises(FileNotFoundError):
        list(entries)


def test_erased_rows_are_in_no_file_and_the_others_stay(root):
    table = AppendOnlyTable(root / "table", pa.schema({"name": pa.string()}))
    for names in (["secret", "a"], ["secret"], ["b"]):
        table.append(pa.table({"name": names}))
    table.merge_small_files(tolerated=1)
    table.write_file(pa.table({"name": ["secret"]}))
    assert table.erase(["name"], lambda rows: rows["name"].to_numpy() == "secret") == 2
    assert sorted(table.read()["name"].to_pylist()) == ["a", "b"]
    assert [entry.path for entry in root.walk() if b"secret" in (root / entry.path).read()] == []


def test_two_new_sources_cannot_take_one_name(tmp_path):
    workspace = Workspace.create(str(tmp_path))
    first, second = (
        settle_collection(workspace, locate(source)).collection for source in ("/a/scans", "/b/scans")
    )
    first.save(workspace)
    with pytest.raises(InputError, match="--collection"):
        second.save(workspace)
    assert [collection.source for collection in all_collections(workspace)] == [first.source]


@pytest.mark.parametrize("uri", ["", "ftp://127.0.0.1/leaves", "s3://key:secret@bucket/leaves", "s3://"])
def test_unusable_addresses(uri):
    with pytest.raises(InputError) as refusal:
        locate(uri)
    assert "secret@" not in str(refusal.value)


@pytest.mark.parametrize("bug", [AttributeError, TypeError])
def test_a_bug_is_not_waited_out_as_an_outage(s3, monkeypatch, bug):
    attempts = []

    def broken(*_, **__):
        attempts.append(1)
        raise bug

    monkeypatch.setattr(s3fs(), "call_s3", broken)
    with pytest.raises(bug):
        (locate(s3) / "file").read()
    assert len(attempts) == 1
