"""Rows and look-ups that leave memory. The sizes are shrunk, so that every boundary is crossed."""

import os
import pickle

import numpy as np
import pyarrow as pa
import pytest

from leafflow_tasks.storage import on_disk, spool
from leafflow_tasks.storage.on_disk import DiskDict, DiskGroups
from leafflow_tasks.storage.spool import Spool
from leafflow_tasks.storage.uris import locate
from leafflow_tasks.store.catalogue import snapshot
from leafflow_tasks.store.features import key_array
from leafflow_tasks.store.known_keys import KnownKeys
from leafflow_tasks.store.workspace import Workspace


def test_a_slice_may_span_the_parts_of_a_spool(monkeypatch):
    monkeypatch.setattr(spool, "PART_ROWS", 4)
    numbers = pa.table({"number": range(50)})
    rows = Spool(numbers.schema, (numbers[:3], numbers[3:30], numbers[30:30], numbers[30:]))
    assert max(map(len, rows.parts())) <= 8
    for start, length in [(0, 50), (7, 2), (45, 99), (2, 11), (50, 1)]:
        assert rows.slice(start, length) == numbers.slice(start, length)


def test_a_spool_takes_its_file_with_it():
    rows = Spool.of(pa.table({"number": [1]}))
    assert os.path.exists(path := rows.path)
    del rows
    assert not os.path.exists(path)


def test_a_group_is_whole_after_a_look_at_its_start_and_after_more_is_added(monkeypatch):
    monkeypatch.setattr(on_disk, "_WRITTEN_AT_ONCE", 3)
    groups = DiskGroups()
    for number in range(10):
        groups.add(str(number % 2), number)
    assert (groups.of("1", most=2), groups.of("1")) == ([1, 3], [1, 3, 5, 7, 9])
    groups.add("1", 0)
    assert groups.of("1")[-2:] == [9, 0]


def test_numbers_that_are_written_differently_stay_apart():
    values = {"7": "07", "07": 7, "7.0": pickle.dumps(7)}
    assert dict(DiskDict(values.items())) == values
    assert DiskDict(values.items()) != DiskDict((values | {"7": "7"}).items())


def test_a_worker_sees_the_keys_as_they_were_when_they_were_shared(tmp_path):
    stored, later, shared = "a0" * 32, "0a" * 32, locate(tmp_path / "odd #?% name/keys")
    keys = KnownKeys()
    keys.add(key_array([stored, stored]))
    keys.share(shared)
    keys.add(key_array([later]))
    assert KnownKeys(shared).has([stored, later, None]).tolist() == [True, False, False]
    with pytest.raises(FileNotFoundError):
        KnownKeys(shared.parent / "none")


def test_of_rows_that_two_runs_stored_the_first_counts(tmp_path):
    rows = pa.table({"sha256": list("abacb"), "number": np.arange(5)})
    with snapshot(Workspace.create(str(tmp_path))) as current:
        current.attach("readings", Spool.of(rows), distinct="sha256")
        assert current.query("FROM readings ORDER BY sha256") == rows.take([0, 1, 3])
