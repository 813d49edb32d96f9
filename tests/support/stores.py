"""What a workspace's store holds, in a form that two workspaces can be compared by."""

from operator import itemgetter

import pyarrow as pa

from leafflow_tasks.storage.delta import AppendOnlyTable
from leafflow_tasks.store.catalogue import snapshot
from leafflow_tasks.store.collections import all_collections
from leafflow_tasks.store.features import FeatureStore
from leafflow_tasks.store.workspace import Workspace


def numbers_table(location):
    return AppendOnlyTable(location, pa.schema({"number": pa.int64()}))


def append_numbers(table, numbers):
    """A commit for each."""
    for number in numbers:
        table.append(pa.table({"number": [number]}))


def numbers_in(location):
    return sorted(numbers_table(location).read()["number"].to_pylist())


def images(workspace):
    """The current catalogue with its labels, by path."""
    with snapshot(Workspace.open(str(workspace))) as current:
        rows = current.query("SELECT * EXCLUDE (sequence) FROM images ORDER BY collection, path")
    return rows.to_pylist()


def feature_store(workspace):
    opened = Workspace.open(str(workspace))
    return FeatureStore(opened, all_collections(opened)[0].parsed_recipe)


def features(workspace):
    """Every stored row, so that one stored twice shows."""
    return sorted(feature_store(workspace).table.read().to_pylist(), key=itemgetter("key"))


def contents(workspace):
    return {"images": images(workspace), "features": features(workspace)}
