import json
import os
import time
from contextlib import contextmanager
from threading import Event

import numpy as np
import pytest

from leafflow_tasks.storage.uris import locate
from leafflow_tasks.store.features import key_array
from leafflow_tasks.store.registry import Registry
from leafflow_tasks.store.workspace import Workspace
from tests.faults.rig import IMAGES, fill, once, started
from tests.support.stores import contents, feature_store, features, images


@contextmanager
def paused_ingest(proxy, condition, *words):
    """An ingest in another process. It waits at that request during the block, and must then succeed."""
    reached, resumed, result = Event(), Event(), {}

    def pause():
        reached.set()
        resumed.wait(200)

    proxy.rule = once(condition, pause)
    with started("ingest", *words, "--json") as process:
        try:
            assert reached.wait(200)
            yield result
        finally:
            resumed.set()
        out, err = process.communicate()
        assert process.returncode == 0, err
        result |= json.loads(out)


def commits_features(request):
    return request.method == "PUT" and "/features/" in request.path and "/_delta_log/" in request.path


@pytest.mark.parametrize(
    "earlier",
    [0, pytest.param(1, marks=pytest.mark.thorough)],
    ids=["into a new workspace", "into one in use"],
)
def test_two_ingests_at_once(leafflow, proxy, s3, undisturbed, earlier):
    source, workspace = f"{s3}/plants", f"{s3}/workspace"
    if earlier:
        leafflow("ingest", fill(source, [0]), "--workspace", workspace).succeeded()
    with paused_ingest(proxy, commits_features, fill(source), "--workspace", workspace) as slow:
        for seed in (1, 2):
            locate(f"{source}/Acer/{seed}.png").remove()
        fast = leafflow("ingest", fill(source, [7]), "--workspace", workspace, "--json").json
    assert slow["processed"] + fast["processed"] + 3 * earlier == len(features(workspace))
    leafflow("ingest", fill(source), "--workspace", workspace).succeeded()
    assert contents(workspace) == undisturbed(source)


def test_ingest_with_an_older_listing_removes_nothing(leafflow, proxy, s3):
    source, workspace = fill(f"{s3}/plants", [0]), f"{s3}/workspace"
    with paused_ingest(
        proxy, lambda request: "/collections/plants.json" in request.path, source, "--workspace", workspace
    ):
        leafflow("ingest", fill(source), "--workspace", workspace).succeeded()
    assert len(images(workspace)) == IMAGES


def test_training_during_ingest(leafflow, proxy, s3):
    source, workspace = fill(f"{s3}/plants"), f"{s3}/workspace"
    leafflow("ingest", source, "--workspace", workspace).succeeded()
    # Its labels and features are committed by now, but its catalogue rows are not.
    halfway = lambda request: request.method == "PUT" and "/catalogue/" in request.path  # noqa: E731
    with paused_ingest(proxy, halfway, fill(source, [7, 8]), "--workspace", workspace):
        assert leafflow("train", "--workspace", workspace, "--json").json["images"] == IMAGES
    assert len(images(workspace)) == IMAGES + 6


def test_compact_beside_an_ingest(leafflow, proxy, s3, undisturbed):
    source, workspace = fill(f"{s3}/plants"), f"{s3}/workspace"
    leafflow("ingest", source, "--workspace", workspace).succeeded()
    with paused_ingest(proxy, commits_features, fill(source, [7, 8]), "--workspace", workspace):
        done = leafflow("compact", "--older-than", 1, "--workspace", workspace, "--json").json
    assert done["merged"] > 0
    assert done["removed"] == 0
    assert contents(workspace) == undisturbed(source)


def test_compact_clears_what_is_abandoned_and_keeps_what_a_model_needs(leafflow, tmp_path):
    source, root = fill(tmp_path / "plants"), tmp_path / "leafflow-workspace"
    leafflow("run", source).succeeded()
    store, version = feature_store(root), Registry(Workspace.open(str(root))).resolve(None)
    keys = key_array(version.manifest()["key"])
    trained_on, files = store.read_matrix(store.files_holding(keys), keys), version.files()
    locate(source / "Acer").remove()
    leafflow("ingest", source).succeeded()
    before, table = contents(root), f"features/{store.recipe.fingerprint}"
    merged_away = [root / table / name for name in store.table.files()]

    litter = [
        f"{table}/part-0.parquet",
        f"{table}/.0.part",
        "scratch/dead/started-0",
        "models/staged/2/model.json",
    ]
    for name in [*litter, "models/staged/2/claim"]:
        locate(root / name).write(b"left by a run that was killed")
    for path in root.rglob("*"):
        os.utime(path, (time.time() - 25 * 3600,) * 2)
    in_use = [f"{table}/part-1.parquet", "scratch/live/started-0", "models/staged/3/model.json"]
    for name in in_use:
        locate(root / name).write(b"not committed yet")

    assert leafflow("compact", "--json").json["removed"] == len(litter)
    assert [name for name in [*litter, *in_use] if (root / name).exists()] == in_use
    assert len(merged_away) > len(store.table.files()) == 1
    # A reader that began before the merge may still need them.
    assert all(path.exists() for path in merged_away)
    assert contents(root) == before
    assert version.files() == files
    np.testing.assert_array_equal(store.read_matrix(store.files_holding(keys), keys), trained_on)
    assert store.table.remove_abandoned(hours=0) > 0
    assert not any(path.exists() for path in merged_away)
    assert contents(root) == before
