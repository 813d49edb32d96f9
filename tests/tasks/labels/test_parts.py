"""An ingest works on parts of a collection. Neither its results nor its memory depend on their number."""

import tracemalloc
from functools import partialmethod
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from leafflow_tasks.labels.store import label_collection
from leafflow_tasks.storage.spool import Spool
from leafflow_tasks.store.catalogue import snapshot
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.schemas import LISTING
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.rows import completed

_SIZES = (
    *(f"{module}.PART_ROWS" for module in ("storage.spool", "store.catalogue", "labels.folders")),
    *(f"labels.{module}.PART_ROWS" for module in ("matching", "store", "tables")),
    *("storage.on_disk._WRITTEN_AT_ONCE", "storage.on_disk._REMEMBERED", "tables.delimited._BLOCK_ROWS"),
)


def shrink_parts(monkeypatch, rows):
    for size in _SIZES:
        monkeypatch.setattr(f"leafflow_tasks.{size}", rows)


def label(folder: Path, specimens: int):
    """Two views of each in one folder. Half the specimens have a record, and half the records no image."""
    workspace, table = Workspace.create(str(folder)), folder / "records.parquet"
    numbers = [f"K{number:06}" for number in range(specimens // 2, specimens * 3 // 2)]
    links = [f"https://example.org/{number}_a.jpg" for number in numbers]
    records = pa.table({"catalogNumber": numbers, "species": ["Viola alba"] * specimens, "url": links})
    pq.write_table(records, table)
    paths = [f"Viola canina/K{number:06}_{view}.jpg" for view in "ab" for number in range(specimens)]
    listed = Spool.of(completed(pa.table({"path": paths}), LISTING))
    with snapshot(workspace) as current:
        tracemalloc.start()
        try:
            summary = label_collection(workspace, current, Collection("a", "a", {}, [str(table)]), listed)[1]
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    with snapshot(workspace) as current:
        labels = current.query("SELECT * EXCLUDE (sequence) FROM labels ORDER BY path, origin")
    return (labels, summary.changed, Path(summary.missing_links).read_text()), peak


def test_labels_do_not_depend_on_where_the_parts_are_cut(tmp_path, monkeypatch):
    whole, _ = label(tmp_path / "whole", 12)
    shrink_parts(monkeypatch, 3)
    assert label(tmp_path / "cut", 12)[0] == whole
    assert len(whole[0]["specimen"].drop_null()) == 24 + 12


def test_labelling_keeps_no_python_object_for_each_image(tmp_path, monkeypatch):
    shrink_parts(monkeypatch, 100)
    # The table's reader has a batch of its own, which the smaller table fills too.
    monkeypatch.setattr(
        pq.ParquetFile, "iter_batches", partialmethod(_small_batches, pq.ParquetFile.iter_batches)
    )
    label(tmp_path / "imports", 2)
    few, many = (label(tmp_path / str(specimens), specimens)[1] for specimens in (300, 900))
    # The shortest text takes 50 bytes, and there are 1,200 images more.
    assert many - few < 50 * 1200


def _small_batches(file, iter_batches, _):
    return iter_batches(file, 100)
