"""Finds what is new, changed or gone in a collection."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from leafflow_tasks.ingest.listing import Listing
from leafflow_tasks.store.catalogue import Snapshot, same_file, with_hashes
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.tables.rows import numbered, without


@dataclass(frozen=True)
class Changes:
    """`fresh` are new or changed objects, with their `sha256` and `key` if the catalogue has them.

    `outdated` of them are fresh only because earlier code described them. The other counts and `unnameable`
    are the listing's, so that its rows need not be kept.
    """

    fresh: pa.Table
    gone: pa.Table
    sequence: int
    listed: int
    outdated: int
    skipped: int
    unnameable: list[str]


def find_changes(current: Snapshot, collection: Collection, listing: Listing, retry_failed: bool) -> Changes:
    """`current` must be older than `listing`, or what another ingest has just added would seem to be gone."""
    images = listing.images
    unchanged = current.query(
        f"""SELECT row FROM listed SEMI JOIN (
                FROM files WHERE collection = $name AND fingerprint = $fingerprint
                                     AND (reason IS NULL OR NOT $retry)
            ) seen ON {same_file()}""",
        listed=numbered(images),
        name=collection.name,
        fingerprint=collection.parsed_recipe.fingerprint,
        retry=retry_failed,
    )
    gone = current.query(
        "SELECT path, source FROM files ANTI JOIN listed USING (path) WHERE collection = $name",
        listed=images,
        name=collection.name,
    )
    fresh = without(images, np.isin(np.arange(len(images)), unchanged["row"].to_numpy()))
    return Changes(
        with_hashes(current, fresh, collection.name),
        gone,
        current.next_sequence(),
        len(images),
        _count_outdated(current, collection, fresh),
        listing.skipped,
        listing.unnameable,
    )


def _count_outdated(current: Snapshot, collection: Collection, fresh: pa.Table) -> int:
    earlier = collection.parsed_recipe.fingerprints[1:]
    if not earlier or not len(fresh):
        return 0
    counted = current.query(
        """SELECT count(*) FROM listed SEMI JOIN (
                FROM catalogue WHERE collection = $name AND reason IS NULL
                                     AND list_contains($earlier, fingerprint)
            ) seen ON listed.path = seen.path AND listed.size = seen.size""",
        listed=fresh,
        name=collection.name,
        earlier=earlier,
    )
    return int(counted[0][0].as_py())
