"""Has workers read the barcodes, ruler and single leaves of sheets, for those that the store lacks."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from leafcore.errors import ImageError, OutOfMemoryError
from leafcore.extraction import measure_leaves
from leafcore.recipes import Recipe
from leafflow_tasks.cluster.connection import Cluster
from leafflow_tasks.cluster.dispatch import map_batches
from leafflow_tasks.cluster.isolation import Sandbox, Watchdog
from leafflow_tasks.cluster.worker import use_one_thread
from leafflow_tasks.extract.passes import commit_as_finished, quickly_or_carefully
from leafflow_tasks.extract.reading import Content, read_ahead
from leafflow_tasks.storage.delta import AppendOnlyTable, DataFile
from leafflow_tasks.storage.location import Location
from leafflow_tasks.storage.spool import Spool
from leafflow_tasks.store.catalogue import lean_snapshot
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.sheets import leaves_table, readings_table, spool_columns
from leafflow_tasks.store.workspace import Workspace

type Row = dict[str, Any]


def reading_of(content: Content) -> Row:
    """The values of READINGS. Raises ImageError."""
    # Only now: it brings Numba, whose import would slow every run.
    from leafcore.sheets.reading import read_sheet

    reading = read_sheet(content.image)
    ruler = reading.ruler and {
        "ruler_pixels_per_mm": reading.ruler.pixels_per_mm,
        "centimetres": reading.ruler.centimetres,
    }
    return {"barcodes": list(map(asdict, reading.barcodes)), "dpi": reading.dpi, **(ruler or {})}


def _leaves_of(recipe: Recipe, content: Content) -> Row:
    """The values of LEAVES. Raises ImageError."""
    leaves = measure_leaves(content.image, recipe, content.mask)
    return {
        "leaves": [{**leaf.traits, "score": leaf.score, "outline": leaf.outline} for leaf in leaves],
        "cutouts": [leaf.cutout for leaf in leaves],
    }


def stored_row(content: Content, outcome: Row | ImageError) -> Row | None:
    """An image's fault is stored too, so that it is not tried each night. Lack of memory is not its own."""
    if isinstance(outcome, OutOfMemoryError):
        return None
    values = {"fault": str(outcome)} if isinstance(outcome, ImageError) else outcome
    return {"sha256": content.sha256, "key": content.key, **values}


def write_rows(table: AppendOnlyTable, rows: list[Row | None]) -> list[DataFile]:
    """Uncommitted, and only if there are any."""
    done = pa.Table.from_pylist(list(filter(None, rows)), table.schema)
    return [table.write_file(done)] if len(done) else []


def attempt(work: Callable[[Content], Row], content: Content) -> Row | ImageError:
    try:
        return work(content)
    except ImageError as error:
        return type(error)(str(error))


def read_unread_sheets(
    workspace: Workspace, cluster: Cluster, collection: Collection, timeout: float
) -> Spool:
    """Those that were described without being read, as by an earlier release. Returns their `source`."""
    work = _Work("Reading sheets", reading_of, warm_up_reading)
    return _fill(workspace, cluster, collection, readings_table(workspace), work, timeout)


def find_unfound_leaves(
    workspace: Workspace, cluster: Cluster, collection: Collection, timeout: float
) -> Spool:
    """Search the sheets that have not been searched yet. Returns their `source`."""
    recipe = collection.parsed_recipe
    work = _Work("Finding leaves", partial(_leaves_of, recipe), _load_network)
    return _fill(workspace, cluster, collection, leaves_table(workspace, recipe), work, timeout)


def warm_up_reading() -> None:
    """Compile the search for rulers, before any sheet is timed."""
    from leafcore.sheets.reading import read_sheet

    use_one_thread()
    read_sheet(np.zeros((64, 64), np.uint8))


def _load_network() -> None:
    """Before any sheet is timed, as it may have to be downloaded."""
    from leafcore.networks.sam.network import load_sam

    use_one_thread()
    load_sam()


class _Work(NamedTuple):
    stage: str
    on_sheet: Callable[[Content], Row]
    warm_up: Callable[[], None]


@dataclass(frozen=True)
class _Job:
    work: _Work
    location: Location
    schema: pa.Schema
    scratch: Location
    timeout: float


def _fill(
    workspace: Workspace,
    cluster: Cluster,
    collection: Collection,
    table: AppendOnlyTable,
    work: _Work,
    timeout: float,
) -> Spool:
    """The table's first column says which images it has."""
    identity = table.schema.names[0]
    with lean_snapshot(workspace) as current:
        missing = current.spool(
            f"""SELECT source, size, mask, key FROM catalogue
                ANTI JOIN known USING ({identity}) WHERE collection = $name AND reason IS NULL
                QUALIFY row_number() OVER (PARTITION BY {identity} ORDER BY source) = 1 ORDER BY source""",
            known=spool_columns(table, [identity]),
            name=collection.name,
        )
    if len(missing):
        with workspace.scratch() as scratch:
            job = _Job(work, table.location, table.schema, scratch, timeout)
            batches = map_batches(cluster, work.stage, _fill_batch, job, missing)
            commit_as_finished(batches, lambda written: table.commit(list(chain.from_iterable(written))))
        merge = AppendOnlyTable(table.location, table.schema).merge_small_files
        cluster.gather([cluster.submit(merge)], work.stage)
    return missing


def _fill_batch(job: _Job, number: int, batch: pa.Table) -> list[DataFile]:
    job.work.warm_up()
    rows = quickly_or_carefully(
        job.scratch, number, lambda: list(_quickly(job, batch)), lambda: list(_carefully(job, batch))
    )
    return write_rows(AppendOnlyTable(job.location, job.schema), rows)


def _unchanged(batch: pa.Table) -> Iterator[Content]:
    """A file that has changed or gone since its ingest waits for the next."""
    rows = batch.to_pylist()
    for row, content in zip(rows, read_ahead(rows), strict=True):
        if isinstance(content, Content) and content.key == row["key"]:
            yield content


def _quickly(job: _Job, batch: pa.Table) -> Iterator[Row | None]:
    with Watchdog(job.timeout) as watchdog:
        for content in _unchanged(batch):
            watchdog.start()
            yield stored_row(content, attempt(job.work.on_sheet, content))
            watchdog.stop()


def _carefully(job: _Job, batch: pa.Table) -> Iterator[Row | None]:
    with closing(Sandbox(job.timeout, job.work.warm_up)) as sandbox:
        for content in _unchanged(batch):
            yield stored_row(content, sandbox.run(partial(job.work.on_sheet, content)))
