"""The pairs of labelled images that are one picture saved twice."""

import hashlib
import json
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from leafcore.arrays import Array
from leafcore.errors import LeafflowError
from leafcore.images.copies import HALVES, duplicates_by_half
from leafflow_tasks.storage.retries import patience
from leafflow_tasks.store.catalogue import Snapshot
from leafflow_tasks.store.features import key_array
from leafflow_tasks.store.signatures import read_signatures
from leafflow_tasks.store.workspace import Workspace

if TYPE_CHECKING:
    from leafflow_tasks.cluster.connection import Cluster

_SEARCHED_AT_ONCE = 20_000
_PAIRS = pa.schema({"sha256": pa.string(), "other": pa.string()})


def near_copies(
    workspace: Workspace,
    current: Snapshot,
    collections: list[str],
    thorough: bool,
    cluster: Cluster | None = None,
) -> pa.Table:
    """The hashes of each pair, both ways round. The search is made again only when the images change.

    Among very many it takes minutes, so unless `thorough` the pairs are those of the last search.
    Then it runs on the `cluster`, if one is given.
    """
    try:
        last = json.loads(workspace.copies.read())
    except FileNotFoundError:
        last = {"digest": None, "pairs": _PAIRS.empty_table().to_pydict()}
    labelled = "FROM images WHERE certain AND reason IS NULL AND list_contains($names, collection)"
    one_too_many = f"SELECT 1 {labelled} LIMIT 1 OFFSET {_SEARCHED_AT_ONCE}"
    if not thorough and current.count(one_too_many, names=collections):
        return pa.table(last["pairs"], _PAIRS)
    images = current.query(
        f"""SELECT sha256, min(key) AS key, arg_min(fingerprint, key) AS fingerprint {labelled}
            GROUP BY sha256 ORDER BY sha256""",
        names=collections,
    )
    if len(images) < 2:
        return _PAIRS.empty_table()
    keys, fingerprints = key_array(images["key"]), sorted(images["fingerprint"].unique().to_pylist())
    digest = hashlib.sha256(keys.tobytes() + str(fingerprints).encode()).hexdigest()
    if digest == last["digest"]:
        return pa.table(last["pairs"], _PAIRS)
    searches = [(workspace, fingerprints, keys, half) for half in range(len(HALVES))]
    if cluster and len(keys) > _SEARCHED_AT_ONCE:
        found = cluster.gather([cluster.submit(_search, *search) for search in searches], "Finding copies")
    else:
        found = [_search(*search) for search in searches]
    pairs = np.concatenate(found)
    sides = (images["sha256"].take(both.ravel()).to_pylist() for both in (pairs, pairs[:, ::-1]))
    columns = dict(zip(_PAIRS.names, sides, strict=True))
    # Whoever may only read the workspace searches every time.
    with suppress(OSError, LeafflowError), patience(0):
        workspace.copies.write(json.dumps({"digest": digest, "pairs": columns}).encode())
    return pa.table(columns, _PAIRS)


def _search(workspace: Workspace, fingerprints: list[str], keys: Array, half: int) -> Array:
    return duplicates_by_half(read_signatures(workspace, fingerprints, keys, HALVES[half]), half)
