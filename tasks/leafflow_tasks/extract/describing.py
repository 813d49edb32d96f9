"""Has workers describe images, and commits their features as they finish."""

from collections.abc import Callable, Generator
from contextlib import closing

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.errors import InputError
from leafflow_tasks.cluster.connection import Cluster, Task
from leafflow_tasks.cluster.dispatch import map_batches
from leafflow_tasks.extract.batches import (
    FORGOTTEN_HASHES,
    KNOWN_KEYS,
    BatchResult,
    ExtractionJob,
    extract_batch,
)
from leafflow_tasks.extract.outcomes import OUTCOME
from leafflow_tasks.extract.passes import commit_as_finished
from leafflow_tasks.storage.spool import Rows, Spool, parts_of
from leafflow_tasks.storage.uris import stored
from leafflow_tasks.store.catalogue import catalogue_table, snapshot, with_hashes
from leafflow_tasks.store.features import FeatureStore, FeatureWriter
from leafflow_tasks.store.forgotten import forgotten_hashes
from leafflow_tasks.store.schemas import CATALOGUE, LISTING
from leafflow_tasks.store.sheets import readings_table
from leafflow_tasks.tables.rows import completed, rows_matching, without

_FILES_BETWEEN_MERGES = 1000


def describe_unlisted(
    cluster: Cluster, store: FeatureStore, images: pa.Table, image_timeout: float
) -> pa.Table:
    """`describe` for images of no collection, which training never sees. Returns OUTCOME rows in order."""
    with snapshot(store.workspace) as current:
        hashed, sequence = with_hashes(current, images), current.next_sequence()
    seen = hashed["source"].filter(hashed["key"].is_valid()).combine_chunks()
    catalogue, parts = catalogue_table(store.workspace), [OUTCOME.empty_table()]

    def remember_hashes(outcomes: pa.Table) -> None:
        parts.append(outcomes)
        new = outcomes.filter(pc.field("key").is_valid() & ~pc.field("source").isin(seen))
        catalogue.append(completed(new, CATALOGUE, removed=False, sequence=sequence))

    describe(cluster, store, hashed, image_timeout, remember_hashes)
    outcomes = pa.concat_tables(parts)
    return rows_matching(images["source"], outcomes["source"], outcomes)


def describe(
    cluster: Cluster,
    store: FeatureStore,
    images: Rows,
    image_timeout: float,
    record: Callable[[pa.Table], None] = lambda _: None,
    reads_sheets: bool = False,
) -> int:
    """Store features for the LISTING rows whose `key` is null or not in the store yet. Returns how many.

    `record` gets OUTCOME rows only once their features are committed, so whatever it stores has features.
    """
    if not len(images):
        return 0
    writer, unread = FeatureWriter(store), Spool(LISTING)
    for part in parts_of(images):
        in_store = writer.keys.has(part["key"].to_pylist())
        if in_store.any():
            record(completed(part.filter(in_store), OUTCOME))
        unread.append(completed(without(part, in_store), LISTING))
    if len(unread):
        cluster.expect(store.recipe)
        with store.workspace.scratch() as scratch:
            writer.keys.share(scratch / KNOWN_KEYS)
            (scratch / FORGOTTEN_HASHES).write(" ".join(forgotten_hashes(store.workspace)).encode())
            job = ExtractionJob(store, scratch, image_timeout, reads_sheets)
            _extract(cluster, job, unread, writer, record)
    return writer.added


def _extract(
    cluster: Cluster,
    job: ExtractionJob,
    rows: Spool,
    writer: FeatureWriter,
    record: Callable[[pa.Table], None],
) -> None:
    merging: list[Task] = []
    readings = readings_table(job.store.workspace)

    def finished() -> Generator[BatchResult]:
        batches = map_batches(cluster, "Describing images", extract_batch, job, rows, _rows_in)
        with closing(batches):
            for number, result in enumerate(batches, 1):
                _check_worker_sees_source(result)
                yield result
                # Each commit takes longer the more files the table has.
                if number % _FILES_BETWEEN_MERGES == 0 and all(task.done() for task in merging):
                    merging[:] = [cluster.submit(_merge_small_files, job)]

    def commit(results: list[BatchResult]) -> None:
        readings.commit([file for result in results for file in result.readings])
        writer.commit({file: keys for result in results for file, keys in result.written.items()})
        record(pa.concat_tables(result.outcomes for result in results).combine_chunks())

    commit_as_finished(finished(), commit, _rows_in)
    if merging:
        cluster.gather(merging, "Merging small files")


def _rows_in(result: BatchResult) -> int:
    return len(result.outcomes)


def _merge_small_files(job: ExtractionJob) -> None:
    job.store.table.merge_small_files()
    catalogue_table(job.store.workspace).merge_small_files()
    if job.reads_sheets:
        readings_table(job.store.workspace).merge_small_files()


def _check_worker_sees_source(result: BatchResult) -> None:
    missing = result.outcomes.filter(result.outcomes["missing"])["source"]
    if len(missing) == len(result.outcomes) and all(stored(uri).entry() for uri in missing.to_pylist()):
        raise InputError(
            f"{result.worker} cannot see {missing[0]}; use an s3:// or shared path for the images"
        )
