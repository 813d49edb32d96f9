"""Power cuts, disks without hard links, and Windows's paths."""

import errno
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PureWindowsPath

import pytest
from deltalake import DeltaTable

from leafcore.errors import ServiceError
from leafflow_tasks.storage import delta_log, disk, disk_log, local, uris
from leafflow_tasks.storage.uris import locate, stored
from leafflow_tasks.store.registry import Registry
from leafflow_tasks.store.workspace import Workspace
from tests.faults.rig import IMAGES, fill
from tests.support import no_links
from tests.support.quick import without_services
from tests.support.stores import append_numbers, numbers_in, numbers_table

TEARS = {
    "half": lambda content: content[: len(content) // 2 + 1],
    "empty": lambda content: b"",
    "zeros": lambda content: bytes(len(content)),
}


@pytest.fixture
def without_links(monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))

    monkeypatch.setattr(Path, "hardlink_to", refuse)


@pytest.fixture(params=["with links", "without links"])
def any_disk(request):
    if request.param == "without links":
        request.getfixturevalue("without_links")


class Platter:
    """What a disk has promised to keep: each file's content and each folder's names, as last synced."""

    def __init__(self, root):
        self.root, self._kept, self._fsync = root, {}, os.fsync

    def fsync(self, descriptor):
        self._fsync(descriptor)
        path = Path(f"/dev/fd/{descriptor}")
        names = path.is_dir() and {item.name: item.inode() for item in os.scandir(path)}
        self._kept[path.stat().st_ino] = path.read_bytes() if names is False else names

    def after_power_cut(self, copy, inode=None):
        kept = self._kept.get(inode or self.root.stat().st_ino, b"")
        if isinstance(kept, bytes):
            copy.write_bytes(kept)
        else:
            copy.mkdir()
            for name, inside in kept.items():
                self.after_power_cut(copy / name, inside)
        return copy


@pytest.mark.usefixtures("any_disk")
def test_power_cut_loses_nothing_that_was_reported(tmp_path, monkeypatch):
    (platter := Platter(tmp_path / "disk")).root.mkdir()
    monkeypatch.setattr(os, "fsync", platter.fsync)

    def files(root):
        found = (path for path in root.rglob("*") if path.is_file() and not path.name.startswith("."))
        return {path.relative_to(root): path.read_bytes() for path in found}

    workspace = Workspace.create(str(platter.root / "new/workspace"))
    registry, table = Registry(workspace), numbers_table(workspace.root / "features/table")
    steps = [
        lambda: registry.promote(registry.publish("leaf", lambda _: {"model.json": b"{}"}), "the first"),
        lambda: append_numbers(table, range(10)),
        lambda: table.merge_small_files(tolerated=1),
        lambda: table.erase(["number"], lambda rows: rows["number"].to_numpy() == 3),
        (workspace.root / "models").remove,
    ]
    for number, step in enumerate(steps):
        step()
        assert files(copy := platter.after_power_cut(tmp_path / str(number))) == files(platter.root)
    assert numbers_in(locate(copy / "new/workspace/features/table")) == [0, 1, 2, 4, 5, 6, 7, 8, 9]


def tear(file, how="half"):
    file.write_bytes(TEARS[how](file.read_bytes()))


@pytest.mark.usefixtures("any_disk")
@pytest.mark.parametrize(
    ("commits", "torn", "how", "kept"),
    [
        (1, ["0.json"], "half", 0),
        (3, ["2.json"], "zeros", 2),
        (4, ["2.json", "3.json"], "half", 2),
        (10, ["9.checkpoint.parquet"], "half", 10),
        (10, ["9.json", "9.checkpoint.parquet", "_last_checkpoint"], "zeros", 9),
    ],
)
def test_torn_end_of_the_log_does_not_lock_the_table(tmp_path, caplog, commits, torn, how, kept):
    append_numbers(numbers_table(locate(tmp_path)), range(commits))
    for name in torn:
        tear(*(tmp_path / "_delta_log").glob(f"*{name}"), how)
    assert numbers_in(locate(tmp_path)) == list(range(kept))
    assert f"{torn[0]} was cut short" in caplog.text
    append_numbers(numbers_table(locate(tmp_path)), [99])
    assert numbers_in(locate(tmp_path)) == [*range(kept), 99]
    assert len(DeltaTable(tmp_path).file_uris()) == kept + 1


@pytest.mark.parametrize("torn", [[1], [0, 1, 2]])
def test_other_damage_is_refused_and_left_as_it_is(tmp_path, monkeypatch, torn):
    monkeypatch.setattr(delta_log, "_LOCAL_PATIENCE", 0)
    append_numbers(numbers_table(locate(tmp_path)), range(3))
    log = sorted((tmp_path / "_delta_log").iterdir())
    for version in torn:
        tear(log[version])
    with pytest.raises(ServiceError, match="its log cannot be used"):
        numbers_in(locate(tmp_path))
    assert sorted((tmp_path / "_delta_log").iterdir()) == log


@pytest.mark.usefixtures("without_links")
def test_merge_whose_file_never_reached_the_disk_is_undone(tmp_path, monkeypatch):
    def power_cut(file):
        if file.suffix == ".parquet":
            tear(file)
            shutil.copytree(tmp_path / "table", tmp_path / "afterwards")

    append_numbers(table := numbers_table(locate(tmp_path / "table")), range(3))
    with monkeypatch.context() as patch:
        patch.setattr(disk_log, "sync_file", power_cut)
        table.merge_small_files(tolerated=1)
    assert DeltaTable(tmp_path / "afterwards").version() == 3
    assert numbers_in(locate(tmp_path / "afterwards")) == [0, 1, 2]


@pytest.mark.usefixtures("without_links")
def test_table_goes_on_after_ctrl_c_in_a_commit(tmp_path, monkeypatch):
    def interrupt(file):
        raise KeyboardInterrupt

    append_numbers(table := numbers_table(locate(tmp_path)), [0])
    with monkeypatch.context() as patch:
        patch.setattr(disk_log, "sync_file", interrupt)
        with pytest.raises(KeyboardInterrupt):
            append_numbers(table, [1])
    append_numbers(table, [2])
    assert numbers_in(locate(tmp_path)) == [0, 2]


@pytest.mark.usefixtures("without_links")
@pytest.mark.parametrize("how", [pytest.param("half", marks=pytest.mark.thorough), "empty"])
def test_ingest_makes_up_for_torn_features(tmp_path, how):
    with without_services(tmp_path) as leafflow:
        leafflow("ingest", fill(tmp_path / "scans", range(3))).succeeded()
        leafflow("ingest", fill(tmp_path / "scans")).succeeded()
        tear(max(tmp_path.glob("leafflow-workspace/features/*/_delta_log/*.json")), how)
        assert 0 < leafflow.json("ingest", "scans")["processed"] <= 3
        assert not list(tmp_path.rglob("*.torn"))
        leafflow("compact").succeeded()
        assert len(leafflow.exported("features")) == IMAGES
    assert (tmp_path / "leafflow-workspace/catalogue" / disk.LOCK).exists()


WRITERS = """
import sys
from tests.support.no_links import forbid_hard_links
forbid_hard_links()

from concurrent.futures import ThreadPoolExecutor
import pyarrow as pa
from leafflow_tasks.storage.delta import AppendOnlyTable
from leafflow_tasks.storage.uris import locate

def write(number):
    table = AppendOnlyTable(locate(sys.argv[1]) / "table", pa.schema({"number": pa.int64()}))
    table.append(pa.table({"number": [number]}))
    table.merge_small_files(tolerated=4)
    return (locate(sys.argv[1]) / "claim").create(bytes([number]))

with ThreadPoolExecutor(4) as pool:
    print(*(number for number, won in enumerate(pool.map(write, range(12))) if won))
"""


@pytest.mark.skipif(not no_links.CALLS, reason="needs Linux's filter for system calls")
def test_writers_lose_nothing_where_the_system_refuses_links(tmp_path):
    command = [sys.executable, "-c", WRITERS, tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [int(winner) for winner in done.stdout.split()] == list((tmp_path / "claim").read_bytes())
    assert numbers_in(locate(tmp_path / "table")) == list(range(12))
    assert sorted(locate(tmp_path).children()) == ["claim", "table"]


def test_machine_with_links_waits_for_one_without(tmp_path):
    with ThreadPoolExecutor(1) as pool, disk.locked(tmp_path):
        created = pool.submit((locate(tmp_path) / "claim").create, b"second")
        with pytest.raises(TimeoutError):
            created.result(0.2)
        (tmp_path / "claim").write_bytes(b"first")
    assert not created.result()


def test_file_that_cannot_be_removed_is_an_error(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))

    (locate(tmp_path) / "folder/file").write(b"")
    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", refuse)
        with pytest.raises(PermissionError, match="folder/file"):
            (locate(tmp_path) / "folder").remove()


@pytest.mark.parametrize(
    ("typed", "parent"),
    [
        (r"C:\Users\me\out.csv", "C:/Users/me"),
        (r"C:\out.csv", "C:/"),
        ("C://Users/out.csv", "C:/Users"),
        ("file:///C:/Users/out.csv", "C:/Users"),
        (r"\\server\scans\out.csv", "//server/scans/"),
    ],
)
def test_paths_of_windows(monkeypatch, typed, parent):
    class Resolved(PureWindowsPath):
        def resolve(self):
            return self

    monkeypatch.setattr(uris, "Path", Resolved)
    monkeypatch.setattr(local, "PurePath", PureWindowsPath)
    file = locate(typed)
    assert (file.parent.uri, file.name) == (parent, "out.csv")
    assert file.parent / "out.csv" == file == stored(file.uri)


def test_backslash_and_tilde_are_letters_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert locate(r"~a\b.csv").name == r"~a\b.csv"
