import time
from contextlib import closing

import pyarrow as pa
import pytest

from leafflow_tasks.cluster.connection import Cluster
from leafflow_tasks.cluster.dispatch import map_batches
from leafflow_tasks.store.workspace import Workspace


@pytest.fixture
def cluster(scheduler, tmp_path):
    opened = Cluster(Workspace.create(str(tmp_path)), scheduler, None, 60, lambda *_: None, lambda _: None)
    with closing(opened):
        yield opened


def numbers(count):
    return pa.table({"number": range(count)})


def test_cheap_rows_get_larger_batches_and_few_are_in_flight(cluster, monkeypatch):
    submit, sent, sizes = cluster.submit, [], []
    monkeypatch.setattr(cluster, "submit", lambda *arguments: sent.append(None) or submit(*arguments))
    for size in map_batches(cluster, "Counting", lambda _, __, batch: len(batch), None, numbers(10_000)):
        assert len(sent) - len(sizes) <= 2 * cluster.threads()
        sizes.append(size)
    assert sum(sizes) == 10_000
    assert max(sizes) > 100 * sizes[0]


def test_costly_rows_get_smaller_batches(cluster, monkeypatch):
    monkeypatch.setattr("leafflow_tasks.cluster.dispatch._BATCH_SECONDS", 0.01)
    sizes = list(
        map_batches(
            cluster, "Sleeping", lambda _, __, batch: time.sleep(0.05) or len(batch), None, numbers(24)
        )
    )
    assert sorted(set(sizes)) == [1, 4]


def test_rows_that_a_batch_hands_back_are_done_once(cluster):
    parts = map_batches(cluster, "Nibbling", lambda _, __, batch: batch[:3], None, numbers(50), len)
    assert pa.concat_tables(parts).sort_by("number") == numbers(50)
