"""Finds what is new in a collection, has workers describe it, and commits as they finish."""

import io
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafcore.errors import InputError
from tasks.batches import KNOWN_KEYS, OUTCOME, BatchResult, ExtractionJob, extract_batch
from tasks.catalogue import CATALOGUE, Snapshot, catalogue_table, completed, snapshot
from tasks.cluster import Cluster
from tasks.collections import Collection
from tasks.dispatch import map_batches, patiently
from tasks.features import FeatureStore, key_array, positions
from tasks.sources import LISTING, Listing
from tasks.workspace import Workspace

_COMMIT_SECONDS = 5.0
_PRESENT = pc.field("missing").is_null() | ~pc.field("missing")
_SAME_FILE = " AND ".join(
    ["listed.source = seen.source AND listed.size = seen.size AND listed.stamp = seen.stamp"]
    + [f"listed.{column} IS NOT DISTINCT FROM seen.{column}" for column in ("mask", "mask_stamp")]
)


@dataclass(frozen=True)
class Changes:
    """`fresh` are new or changed objects, with their `sha256` and `key` if the catalogue has seen them before."""

    fresh: pa.Table
    gone: pa.Table
    sequence: int


@dataclass
class Counts:
    """Each image found is processed, unchanged, a duplicate or failed.

    `unchanged` includes images that were renamed, and `still_failed` of them failed in an earlier ingest.
    `conflicts` are identical copies under different species.
    """

    found: int = 0
    processed: int = 0
    unchanged: int = 0
    duplicates: int = 0
    skipped: int = 0
    removed: int = 0
    still_failed: int = 0
    failed: list[dict[str, str]] = field(default_factory=list)
    conflicts: list[dict[str, list[str]]] = field(default_factory=list)


def find_changes(
    current: Snapshot, collection: Collection, images: pa.Table, retry_failed: bool = False
) -> Changes:
    fresh = current.query(
        f"""FROM listed ANTI JOIN (
                FROM catalogue WHERE collection = $name AND fingerprint = $fingerprint AND (reason IS NULL OR NOT $retry)
            ) seen ON {_SAME_FILE} ORDER BY path""",
        listed=images,
        name=collection.name,
        fingerprint=collection.parsed_recipe.fingerprint,
        retry=retry_failed,
    )
    gone = current.query(
        "SELECT path, source FROM catalogue ANTI JOIN listed USING (path) WHERE collection = $name",
        listed=images,
        name=collection.name,
    )
    return Changes(_with_hashes(current, fresh), gone, current.next_sequence())


def _with_hashes(current: Snapshot, images: pa.Table) -> pa.Table:
    """Add the `sha256` and `key` of each file that any collection has hashed since it last changed."""
    hashed = current.query(
        f"""SELECT DISTINCT ON (source) listed.source, seen.sha256, seen.key FROM listed JOIN catalogue_rows seen
            ON {_SAME_FILE} AND seen.key NOT NULL ORDER BY listed.source, seen.sequence DESC""",
        listed=images,
    )
    hashed = hashed.take(pc.index_in(images["source"], hashed["source"].combine_chunks()))
    return images.append_column("sha256", hashed["sha256"]).append_column("key", hashed["key"])


def check_same_images(current: Snapshot, collection: Collection, changes: Changes) -> None:
    """A collection may move, but a name that is reused for other images must not drop the old ones."""
    moved = changes.gone.filter(pc.invert(pc.starts_with(changes.gone["source"], f"{collection.source}/")))
    if not len(moved):
        return
    held = current.query("SELECT count(*) FROM catalogue WHERE collection = $name", name=collection.name)
    if 2 * len(moved) > held[0][0].as_py():
        earlier = moved["source"][0].as_py().removesuffix(f"/{moved['path'][0].as_py()}")
        raise InputError(
            f"the collection {collection.name!r} holds the images of {earlier}; give this source another --collection"
        )


def apply_changes(
    workspace: Workspace, cluster: Cluster, collection: Collection, changes: Changes, image_timeout: float
) -> pa.Table:
    """Bring the features and the catalogue up to date. Returns an OUTCOME row per fresh object."""
    store, catalogue = FeatureStore(workspace, collection.parsed_recipe), catalogue_table(workspace)
    constants = {"collection": collection.name, "fingerprint": store.recipe.fingerprint}

    def record(rows: pa.Table, removed: bool) -> None:
        catalogue.append(completed(rows, CATALOGUE, removed=removed, sequence=changes.sequence, **constants))

    def record_outcomes(outcomes: pa.Table) -> None:
        # One that is missing counts as removed only once a listing of the source says so.
        record(outcomes.filter(_PRESENT), removed=False)

    outcomes = describe(cluster, store, changes.fresh, image_timeout, record_outcomes)
    record(changes.gone, removed=True)
    return outcomes


def describe_unlisted(
    cluster: Cluster, store: FeatureStore, images: pa.Table, image_timeout: float
) -> pa.Table:
    """`describe` for images of no collection, which training never sees. Returns OUTCOME rows in their order."""
    with snapshot(store.workspace) as current:
        hashed, sequence = _with_hashes(current, images), current.next_sequence()
    seen = hashed["source"].filter(hashed["key"].is_valid()).combine_chunks()

    def remember_hashes(outcomes: pa.Table) -> None:
        new = outcomes.filter(pc.field("key").is_valid() & ~pc.field("source").isin(seen))
        catalogue_table(store.workspace).append(completed(new, CATALOGUE, removed=False, sequence=sequence))

    outcomes = describe(cluster, store, hashed, image_timeout, remember_hashes)
    return outcomes.take(pc.index_in(images["source"], outcomes["source"].combine_chunks()))


def describe(
    cluster: Cluster,
    store: FeatureStore,
    images: pa.Table,
    image_timeout: float,
    record: Callable[[pa.Table], None],
) -> pa.Table:
    """Store features for the LISTING rows whose `key` is null or not in the store yet.

    `record` gets outcomes only once their features are committed, so whatever it stores has features.
    """
    if not len(images):
        return OUTCOME.empty_table()
    known = store.keys()
    stored_already = positions(known, key_array(images["key"].fill_null("-" * 64))) >= 0
    outcomes = [completed(images.filter(stored_already), OUTCOME)]
    record(outcomes[0])
    unread = images.filter(~stored_already).select(LISTING.names)
    if len(unread):
        with store.workspace.scratch() as scratch:
            np.save(keys := io.BytesIO(), known)
            (scratch / KNOWN_KEYS).write(keys.getvalue())
            job = ExtractionJob(store, scratch, image_timeout)
            for results in _every_few_seconds(
                map_batches(cluster, "Describing images", extract_batch, job, unread)
            ):
                outcomes.append(pa.concat_tables(result.outcomes for result in results).combine_chunks())
                files = [result.file for result in results if result.file]
                patiently(partial(store.table.commit, files), cluster.patience)
                patiently(partial(record, outcomes[-1]), cluster.patience)
    return pa.concat_tables(outcomes)


def count(
    workspace: Workspace, collection: Collection, listing: Listing, changes: Changes, outcomes: pa.Table
) -> Counts:
    vanished, outcomes = len(outcomes.filter(~_PRESENT)), outcomes.filter(_PRESENT)
    counts = Counts(skipped=listing.skipped, removed=len(changes.gone))
    counts.found = len(listing.images) + len(listing.unnameable) - vanished
    with snapshot(workspace) as current:
        totals = current.query(
            """SELECT count(*) FILTER (touched AND reason IS NULL AND copy > 1) AS duplicates,
                      count(*) FILTER (touched AND reason IS NULL AND copy = 1 AND computed) AS processed,
                      count(*) FILTER (NOT touched AND reason NOT NULL) AS still_failed
               FROM (SELECT catalogue.reason, outcomes.path NOT NULL AS touched,
                            bool_or(computed) OVER (PARTITION BY catalogue.key) AS computed,
                            row_number() OVER (PARTITION BY catalogue.sha256 ORDER BY touched, computed IS NULL) AS copy
                     FROM catalogue LEFT JOIN outcomes USING (path)
                     WHERE collection = $name
                       AND (catalogue.reason NOT NULL OR catalogue.sha256 IN (SELECT sha256 FROM outcomes)))""",
            outcomes=outcomes,
            name=collection.name,
        )
        vars(counts).update(totals.to_pylist()[0])
        counts.conflicts = current.query(
            """SELECT list(source ORDER BY source) AS sources, list(DISTINCT name ORDER BY name) AS species
               FROM images WHERE reason IS NULL AND name NOT NULL AND sha256 IN (
                   SELECT sha256 FROM catalogue_rows GROUP BY sha256 HAVING min(source) != max(source))
               GROUP BY sha256 HAVING count(DISTINCT name) > 1 AND bool_or(collection = $name) ORDER BY sources""",
            name=collection.name,
        ).to_pylist()
    refused = outcomes.filter(pc.field("reason").is_valid())
    counts.failed = refused.select(["source", "reason"]).sort_by("source").to_pylist()
    counts.failed += [
        {"source": name, "reason": "its name is not valid UTF-8; rename it"} for name in listing.unnameable
    ]
    counts.unchanged = counts.found - counts.processed - counts.duplicates - len(counts.failed)
    return counts


def _every_few_seconds(results: Iterator[BatchResult]) -> Iterator[list[BatchResult]]:
    """Finished batches in groups to commit. If the run stops, what has finished comes out first."""
    waiting: list[BatchResult] = []
    due = 0.0
    try:
        for result in results:
            waiting.append(result)
            if time.monotonic() > due:
                ready, waiting, due = waiting, [], time.monotonic() + _COMMIT_SECONDS
                yield ready
    except (Exception, KeyboardInterrupt):
        if waiting:
            yield waiting
        raise
    if waiting:
        yield waiting
