"""The pairs of labelled images that are one picture saved twice."""

import hashlib
import json
from contextlib import suppress

import pyarrow as pa

from leafcore.errors import LeafflowError
from leafcore.images.copies import near_duplicates
from leafflow_tasks.storage.retries import patience
from leafflow_tasks.store.catalogue import Snapshot
from leafflow_tasks.store.features import key_array, signatures_of
from leafflow_tasks.store.workspace import Workspace

_PAIRS = pa.schema({"sha256": pa.string(), "other": pa.string()})


def near_copies(workspace: Workspace, current: Snapshot) -> pa.Table:
    """The hashes of each pair, both ways round. The search is made again only when the images change."""
    usable = "FROM images WHERE certain AND reason IS NULL"
    images = current.query(f"SELECT sha256, min(key) AS key {usable} GROUP BY sha256 ORDER BY sha256")
    fingerprints = current.query("SELECT DISTINCT fingerprint FROM catalogue ORDER BY ALL")[0].to_pylist()
    keys = key_array(images["key"])
    digest = hashlib.sha256(keys.tobytes() + str(fingerprints).encode()).hexdigest()
    with suppress(FileNotFoundError):
        if (found := json.loads(workspace.copies.read()))["digest"] == digest:
            return pa.table(found["pairs"], _PAIRS)
    pairs = near_duplicates(signatures_of(workspace, fingerprints, keys)[0])
    sides = (images["sha256"].take(both.ravel()).to_pylist() for both in (pairs, pairs[:, ::-1]))
    columns = dict(zip(_PAIRS.names, sides, strict=True))
    # Whoever may only read the workspace searches every time.
    with suppress(OSError, LeafflowError), patience(0):
        workspace.copies.write(json.dumps({"digest": digest, "pairs": columns}).encode())
    return pa.table(columns, _PAIRS)
