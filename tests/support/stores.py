"""What a workspace's store holds, in a form that two workspaces can be compared by."""

from operator import itemgetter

from leafflow_tasks.store.catalogue import snapshot
from leafflow_tasks.store.collections import all_collections
from leafflow_tasks.store.features import FeatureStore
from leafflow_tasks.store.workspace import Workspace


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
