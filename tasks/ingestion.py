"""Finds what is new in a collection, has workers describe it, and commits as they finish."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafcore.arrays import Array
from leafcore.errors import InputError, LeafflowError, ServiceError
from tasks.batches import KNOWN_KEYS, OUTCOME, BatchResult, ExtractionJob, extract_batch
from tasks.catalogue import CATALOGUE, Snapshot, catalogue_table, completed, snapshot
from tasks.cluster import Cluster, Task
from tasks.collections import Collection
from tasks.dispatch import map_batches
from tasks.features import FeatureStore, FeatureWriter, key_array, positions
from tasks.retries import patience
from tasks.sources import LISTING, Listing
from tasks.storage import stored
from tasks.workspace import Workspace

_COMMIT_SECONDS = 3.0
_FILES_BETWEEN_MERGES = 1000
_ROWS_AT_ONCE = 100_000
_WORST_KEPT = 100
_MISSING = pc.field("missing").is_valid() & pc.field("missing")
_SAME_FILE = " AND ".join(
    ["listed.source = seen.source AND listed.size = seen.size AND listed.stamp = seen.stamp"]
    + [f"listed.{column} IS NOT DISTINCT FROM seen.{column}" for column in ("mask", "mask_stamp")]
)


@dataclass(frozen=True)
class Changes:
    """`fresh` are new or changed objects, with their `sha256` and `key` if the catalogue has them.

    The counts and `unnameable` are the listing's, so that its rows need not be kept.
    """

    fresh: pa.Table
    gone: pa.Table
    sequence: int
    listed: int
    skipped: int
    unnameable: list[str]


@dataclass
class Applied:
    """`worst` has the OUTCOME rows of lowest quality. Those that `vanished` were gone before their turn."""

    processed: int = 0
    vanished: int = 0
    failed: list[dict[str, str]] = field(default_factory=list)
    worst: pa.Table = field(default_factory=OUTCOME.empty_table)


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


def find_changes(current: Snapshot, collection: Collection, listing: Listing, retry_failed: bool) -> Changes:
    """`current` must be older than `listing`, or what another ingest has just added would seem to be gone."""
    images = listing.images
    unchanged = current.query(
        f"""SELECT row FROM listed SEMI JOIN (
                FROM catalogue WHERE collection = $name AND fingerprint = $fingerprint
                                     AND (reason IS NULL OR NOT $retry)
            ) seen ON {_SAME_FILE}""",
        listed=_numbered(images),
        name=collection.name,
        fingerprint=collection.parsed_recipe.fingerprint,
        retry=retry_failed,
    )
    gone = current.query(
        "SELECT path, source FROM catalogue ANTI JOIN listed USING (path) WHERE collection = $name",
        listed=images,
        name=collection.name,
    )
    fresh = _without(images, np.isin(np.arange(len(images)), unchanged["row"].to_numpy()))
    return Changes(
        _with_hashes(current, fresh),
        gone,
        current.next_sequence(),
        len(images),
        listing.skipped,
        listing.unnameable,
    )


def _with_hashes(current: Snapshot, images: pa.Table) -> pa.Table:
    """Add the `sha256` and `key` of each file that any collection has hashed since it last changed."""
    hashed = current.query(
        f"""SELECT DISTINCT ON (row) row, seen.sha256, seen.key FROM listed JOIN catalogue_rows seen
            ON {_SAME_FILE} AND seen.key NOT NULL ORDER BY row, seen.sequence DESC""",
        listed=_numbered(images),
    )
    hashed = hashed.take(pc.index_in(np.arange(len(images)), hashed["row"].combine_chunks()))
    return images.append_column("sha256", hashed["sha256"]).append_column("key", hashed["key"])


def _numbered(rows: pa.Table) -> pa.Table:
    return rows.append_column("row", pa.array(np.arange(len(rows))))


def _without(rows: pa.Table, dropped: Array) -> pa.Table:
    # Filtering copies even if it keeps every row.
    return rows.filter(~dropped) if dropped.any() else rows


def check_same_images(current: Snapshot, collection: Collection, changes: Changes) -> None:
    """A collection may move, but a name that is reused for other images must not drop the old ones."""
    moved = changes.gone.filter(pc.invert(pc.starts_with(changes.gone["source"], f"{collection.source}/")))
    if not len(moved):
        return
    held = current.query("SELECT count(*) FROM catalogue WHERE collection = $name", name=collection.name)
    if 2 * len(moved) > held[0][0].as_py():
        earlier = moved["source"][0].as_py().removesuffix(f"/{moved['path'][0].as_py()}")
        raise InputError(
            f"the collection {collection.name!r} holds the images of {earlier}; give another --collection"
        )


def apply_changes(
    workspace: Workspace, cluster: Cluster, collection: Collection, changes: Changes, image_timeout: float
) -> Applied:
    """Bring the features and the catalogue up to date."""
    store, catalogue = FeatureStore(workspace, collection.parsed_recipe), catalogue_table(workspace)
    constants = {"collection": collection.name, "fingerprint": store.recipe.fingerprint}
    applied = Applied()

    def record(rows: pa.Table, removed: bool) -> None:
        catalogue.append(completed(rows, CATALOGUE, removed=removed, sequence=changes.sequence, **constants))

    def record_outcomes(outcomes: pa.Table) -> None:
        # One that is missing counts as removed only once a listing of the source says so.
        present = outcomes.filter(~_MISSING)
        if len(present) < len(outcomes) and not stored(collection.source).children():
            raise ServiceError(
                f"{collection.source} has gone since it was listed; restore it, then run again"
            )
        record(present, removed=False)
        applied.vanished += len(outcomes) - len(present)
        applied.failed += (
            present.filter(pc.field("reason").is_valid()).select(["source", "reason"]).to_pylist()
        )
        rated = pa.concat_tables([applied.worst, present.filter(pc.field("quality").is_valid())])
        order = pc.sort_indices(rated, [("quality", "ascending"), ("path", "ascending")])
        applied.worst = rated.take(order[:_WORST_KEPT])

    applied.processed = describe(cluster, store, changes.fresh, image_timeout, record_outcomes)
    record(changes.gone, removed=True)
    return applied


def describe_unlisted(
    cluster: Cluster, store: FeatureStore, images: pa.Table, image_timeout: float
) -> pa.Table:
    """`describe` for images of no collection, which training never sees. Returns OUTCOME rows in order."""
    with snapshot(store.workspace) as current:
        hashed, sequence = _with_hashes(current, images), current.next_sequence()
    seen = hashed["source"].filter(hashed["key"].is_valid()).combine_chunks()
    catalogue, parts = catalogue_table(store.workspace), [OUTCOME.empty_table()]

    def remember_hashes(outcomes: pa.Table) -> None:
        parts.append(outcomes)
        new = outcomes.filter(pc.field("key").is_valid() & ~pc.field("source").isin(seen))
        catalogue.append(completed(new, CATALOGUE, removed=False, sequence=sequence))

    describe(cluster, store, hashed, image_timeout, remember_hashes)
    outcomes = pa.concat_tables(parts)
    return outcomes.take(pc.index_in(images["source"], outcomes["source"].combine_chunks()))


def describe(
    cluster: Cluster,
    store: FeatureStore,
    images: pa.Table,
    image_timeout: float,
    record: Callable[[pa.Table], None] = lambda _: None,
) -> int:
    """Store features for the LISTING rows whose `key` is null or not in the store yet. Returns how many.

    `record` gets OUTCOME rows only once their features are committed, so whatever it stores has features.
    """
    if not len(images):
        return 0
    writer, in_store = FeatureWriter(store), []
    for start in range(0, len(images), _ROWS_AT_ONCE):
        part = images.slice(start, _ROWS_AT_ONCE)
        in_store.append(positions(writer.keys, key_array(part["key"].fill_null("-" * 64))) >= 0)
        record(completed(part.filter(in_store[-1]), OUTCOME))
    if len(unread := _without(images.select(LISTING.names), np.concatenate(in_store))):
        with store.workspace.scratch() as scratch:
            (scratch / KNOWN_KEYS).write(writer.keys.tobytes())
            _extract(cluster, ExtractionJob(store, scratch, image_timeout), unread, writer, record)
    return writer.added


def _extract(
    cluster: Cluster,
    job: ExtractionJob,
    rows: pa.Table,
    writer: FeatureWriter,
    record: Callable[[pa.Table], None],
) -> None:
    waiting: list[BatchResult] = []
    merging: Task | None = None

    def commit() -> None:
        results, waiting[:] = waiting[:], []
        if results:
            writer.commit({file: keys for result in results for file, keys in result.written.items()})
            record(pa.concat_tables(result.outcomes for result in results).combine_chunks())

    batches = map_batches(
        cluster, "Describing images", extract_batch, job, rows, lambda done: len(done.outcomes)
    )
    due = time.monotonic() + _COMMIT_SECONDS
    try:
        for number, result in enumerate(batches, 1):
            _check_worker_sees_source(result)
            waiting.append(result)
            if time.monotonic() > due:
                commit()
                due = time.monotonic() + _COMMIT_SECONDS
            # Each commit takes longer the more files the table has.
            if number % _FILES_BETWEEN_MERGES == 0 and (merging is None or merging.done()):
                merging = cluster.submit(job.store.table.merge_small_files)
    except BaseException:
        # What has finished is kept if that can be done at once.
        with suppress(OSError, LeafflowError), patience(0):
            commit()
        raise
    finally:
        batches.close()
    commit()
    if merging:
        cluster.gather([merging], "Merging small files")


def _check_worker_sees_source(result: BatchResult) -> None:
    missing = result.outcomes.filter(result.outcomes["missing"])["source"]
    if len(missing) == len(result.outcomes) and all(stored(uri).entry() for uri in missing.to_pylist()):
        raise InputError(
            f"{result.worker} cannot see {missing[0]}; use an s3:// or shared path for the images"
        )


def count(workspace: Workspace, collection: Collection, changes: Changes, applied: Applied) -> Counts:
    unnameable = [
        {"source": name, "reason": "its name is not valid UTF-8; rename it"} for name in changes.unnameable
    ]
    counts = Counts(
        found=changes.listed + len(unnameable) - applied.vanished,
        processed=applied.processed,
        skipped=changes.skipped,
        removed=len(changes.gone),
        failed=sorted(applied.failed, key=itemgetter("source")) + unnameable,
    )
    with snapshot(workspace) as current:
        totals = current.query(
            """SELECT coalesce(sum(least(touched, copies - 1)) FILTER (usable), 0)::BIGINT AS duplicates,
                      coalesce(sum(copies - touched) FILTER (NOT usable), 0)::BIGINT AS still_failed
               FROM (SELECT reason IS NULL AS usable, count(*) AS copies,
                            count(*) FILTER (sequence = $sequence) AS touched
                     FROM catalogue WHERE collection = $name GROUP BY usable, md5_number(key))""",
            sequence=changes.sequence,
            name=collection.name,
        )
        vars(counts).update(totals.to_pylist()[0])
        counts.conflicts = current.query(
            """SELECT list(source ORDER BY source) AS sources, list(DISTINCT name ORDER BY name) AS species
               FROM images WHERE reason IS NULL AND name NOT NULL AND hash(sha256) IN (
                   SELECT hash(sha256) AS id FROM catalogue GROUP BY id HAVING count(*) > 1)
               GROUP BY sha256 HAVING count(DISTINCT name) > 1 AND bool_or(collection = $name)
               ORDER BY sources""",
            name=collection.name,
        ).to_pylist()
    counts.unchanged = counts.found - counts.processed - counts.duplicates - len(counts.failed)
    return counts
