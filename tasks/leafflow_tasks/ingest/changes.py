"""Finds what is new, changed or gone in a collection."""

from dataclasses import dataclass

from leafflow_tasks.ingest.listing import Listing
from leafflow_tasks.storage.spool import Spool
from leafflow_tasks.store.catalogue import Snapshot, hashes_of, same_file
from leafflow_tasks.store.collections import Collection


@dataclass(frozen=True)
class Changes:
    """`fresh` are new or changed objects, with their `sha256` and `key` if the catalogue has them.

    `outdated` of them are fresh only because earlier code described them. The other counts and `unnameable`
    are the listing's.
    """

    fresh: Spool
    gone: Spool
    sequence: int
    listed: int
    outdated: int
    skipped: int
    unnameable: list[str]


def find_changes(
    current: Snapshot, collection: Collection, listing: Listing[Spool], retry_failed: bool
) -> Changes:
    """`current` must be older than `listing`, or what another ingest has just added would seem to be gone."""
    images = listing.images
    fresh = current.spool(
        f"""FROM listed ANTI JOIN (
                FROM files WHERE collection = $name AND fingerprint = $fingerprint
                                     AND (reason IS NULL OR NOT $retry)
            ) seen ON {same_file()}""",
        listed=images,
        name=collection.name,
        fingerprint=collection.parsed_recipe.fingerprint,
        retry=retry_failed,
    )
    gone = current.spool(
        "SELECT path, source FROM files ANTI JOIN listed USING (path) WHERE collection = $name",
        listed=images,
        name=collection.name,
    )
    if len(fresh):
        hashed = hashes_of(current, fresh, collection.name)
        fresh = current.spool("FROM fresh LEFT JOIN hashed USING (row)", fresh=fresh, hashed=hashed)
        fresh = current.spool("FROM fresh ORDER BY row", fresh=fresh)
    return Changes(
        fresh,
        gone,
        current.next_sequence(),
        len(images),
        _count_outdated(current, collection, fresh),
        listing.skipped,
        listing.unnameable,
    )


def _count_outdated(current: Snapshot, collection: Collection, fresh: Spool) -> int:
    earlier = collection.parsed_recipe.fingerprints[1:]
    if not earlier or not len(fresh):
        return 0
    return current.count(
        """FROM listed SEMI JOIN (
                FROM catalogue WHERE collection = $name AND reason IS NULL
                                     AND list_contains($earlier, fingerprint)
            ) seen ON listed.path = seen.path AND listed.size = seen.size""",
        listed=fresh,
        name=collection.name,
        earlier=earlier,
    )
