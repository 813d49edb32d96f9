"""The stored signatures by which copies of an image are known."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from leafcore.arrays import Array
from leafcore.images.copies import SIGNATURE_BYTES
from leafflow_tasks.storage.delta import AppendOnlyTable
from leafflow_tasks.store.features import key_array, positions
from leafflow_tasks.store.workspace import Workspace

_SCHEMA = pa.schema({"key": pa.string(), "signature": pa.binary()})


def read_signatures(
    workspace: Workspace, fingerprints: Sequence[str], keys: Array, part: slice = slice(SIGNATURE_BYTES)
) -> Array:
    """That `part` of each distinct key's, from the first of those tables that has it. Otherwise zeros."""
    order = np.argsort(keys)
    ordered, signatures = keys[order], np.zeros((len(keys), len(range(SIGNATURE_BYTES)[part])), np.uint8)
    for fingerprint in reversed(fingerprints):
        table = AppendOnlyTable(workspace.root / f"features/{fingerprint}", _SCHEMA)
        for _, rows in table.scan_singly(_SCHEMA.names):
            found = positions(ordered, key_array(rows["key"]))
            # Earlier releases stored only the first half.
            padded = b"".join(value.ljust(SIGNATURE_BYTES, b"\0") for value in rows["signature"].to_pylist())
            values = np.frombuffer(padded, np.uint8).reshape(-1, SIGNATURE_BYTES)
            signatures[order[found[found >= 0]]] = values[found >= 0, part]
    return signatures
