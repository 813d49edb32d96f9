"""Brings the catalogue back in step with features whose last commits a disk has lost."""

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.arrays import Mask
from leafflow_tasks.storage.delta import AppendOnlyTable
from leafflow_tasks.store.catalogue import catalogue_table
from leafflow_tasks.store.workspace import Workspace


def mend(workspace: Workspace) -> None:
    """Images whose features are gone leave the catalogue, so that the next ingest describes them again."""
    folder = workspace.root / "features"
    for fingerprint in folder.children():
        features = AppendOnlyTable(folder / fingerprint, pa.schema({"key": pa.string()}))
        if torn := features.torn_commits():
            _uncatalogue(workspace, fingerprint, features.read()["key"].combine_chunks())
            for commit in torn:
                commit.remove()


def _uncatalogue(workspace: Workspace, fingerprint: str, keys: pa.Array) -> None:
    def is_lost(rows: pa.Table) -> Mask:
        described = pc.and_(pc.is_null(rows["reason"]), pc.is_valid(rows["key"]))
        described = pc.and_(described, pc.equal(rows["fingerprint"], fingerprint).fill_null(False))
        lost: Mask = pc.and_not(described, pc.is_in(rows["key"], keys)).to_numpy()
        return lost

    catalogue_table(workspace).erase(["fingerprint", "key", "reason"], is_lost)
