"""Finds what is new, changed or gone in a collection."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafcore.errors import InputError
from leafflow_tasks.ingest.listing import Listing
from leafflow_tasks.store.catalogue import SAME_FILE, Snapshot, with_hashes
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
                FROM catalogue WHERE collection = $name AND fingerprint = $fingerprint
                                     AND (reason IS NULL OR NOT $retry)
            ) seen ON {SAME_FILE}""",
        listed=numbered(images),
        name=collection.name,
        fingerprint=collection.parsed_recipe.fingerprint,
        retry=retry_failed,
    )
    gone = current.query(
        "SELECT path, source FROM catalogue ANTI JOIN listed USING (path) WHERE collection = $name",
        listed=images,
        name=collection.name,
    )
    fresh = without(images, np.isin(np.arange(len(images)), unchanged["row"].to_numpy()))
    _check_same_images(current, collection, gone)
    return Changes(
        with_hashes(current, fresh),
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
        f"""SELECT count(*) FROM listed SEMI JOIN (
                FROM catalogue WHERE collection = $name AND reason IS NULL
                                     AND list_contains($earlier, fingerprint)
            ) seen ON {SAME_FILE}""",
        listed=fresh,
        name=collection.name,
        earlier=earlier,
    )
    return int(counted[0][0].as_py())


def _check_same_images(current: Snapshot, collection: Collection, gone: pa.Table) -> None:
    """A collection may move, but a name that is reused for other images must not drop the old ones."""
    moved = gone.filter(pc.invert(pc.starts_with(gone["source"], f"{collection.source}/")))
    if not len(moved):
        return
    held = current.query("SELECT count(*) FROM catalogue WHERE collection = $name", name=collection.name)
    if 2 * len(moved) > held[0][0].as_py():
        earlier = moved["source"][0].as_py().removesuffix(f"/{moved['path'][0].as_py()}")
        raise InputError(
            f"the collection {collection.name!r} holds the images of {earlier}; give another --collection"
        )
