"""One batch on a worker: read, hash, describe what is new, and write its features."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa

from leafcore.arrays import Array
from leafcore.errors import ImageError, InputError, NoPlantError
from leafcore.extraction import Extraction, extract, extract_pairs
from leafcore.recipes import Recipe
from leafflow_tasks.cluster.isolation import Sandbox, Watchdog
from leafflow_tasks.cluster.worker import CANNOT_SEE_WORKSPACE, this_worker, use_one_thread
from leafflow_tasks.extract.outcomes import describe_rows
from leafflow_tasks.extract.passes import quickly_or_carefully
from leafflow_tasks.extract.reading import Content
from leafflow_tasks.extract.sheets import Row, attempt, reading_of, stored_row, warm_up_reading, write_rows
from leafflow_tasks.storage.delta import DataFile
from leafflow_tasks.storage.location import Location
from leafflow_tasks.store.features import FeatureStore, key_array
from leafflow_tasks.store.known_keys import KnownKeys
from leafflow_tasks.store.sheets import readings_table

KNOWN_KEYS, FORGOTTEN_HASHES = "known-keys", "forgotten"
# A batch is sized by the cost of earlier ones. If its own images cost far more, it hands the rest back.
_LONGEST_SECONDS = 15


@dataclass(frozen=True)
class ExtractionJob:
    """`scratch` holds KNOWN_KEYS, the images that the store has already, and FORGOTTEN_HASHES.

    With `reads_sheets`, the barcodes and the ruler of each new image are stored too.
    """

    store: FeatureStore
    scratch: Location
    image_timeout: float
    reads_sheets: bool = False


@dataclass(frozen=True)
class BatchResult:
    """`outcomes` are for the first rows of the batch. `written` has the keys in the file, if there is one."""

    outcomes: pa.Table
    written: dict[DataFile, Array]
    worker: str
    readings: list[DataFile]


type _Describe = Callable[
    [Iterator[Content], ExtractionJob, list[Row | None]], Iterator[Extraction | ImageError]
]


def extract_batch(job: ExtractionJob, number: int, batch: pa.Table) -> BatchResult:
    """Describe the LISTING rows that begin at row `number`, and write their features uncommitted."""
    with _warming:
        known = _known_keys(job.scratch)
        warm_up(job.store.recipe)
    run = partial(_run, job, batch.to_pylist(), known)
    return quickly_or_carefully(job.scratch, number, partial(run, _quickly), partial(run, _carefully))


_warming = threading.Lock()
_warm: set[str] = set()


def warm_up(recipe: Recipe) -> None:
    """Compile and load what a recipe needs, before any image is timed."""
    if recipe.fingerprint not in _warm:
        from leafcore.images.drawing import SPECIES, draw_leaf

        use_one_thread()
        list(extract([draw_leaf(SPECIES[0], 0, 256)], recipe))
        if recipe.subject == "sheet":
            warm_up_reading()
        use_one_thread()
        _warm.add(recipe.fingerprint)


def _run(
    job: ExtractionJob, rows: Sequence[Mapping[str, Any]], known: KnownKeys, describe: _Describe
) -> BatchResult:
    deadline = time.monotonic() + _LONGEST_SECONDS
    readings: list[Row | None] = []
    outcomes, extracted = describe_rows(
        rows, lambda contents: describe(contents, job, readings), known, _forgotten(job.scratch), deadline
    )
    written = {job.store.write_file(extracted): key_array([key for _, key in extracted])} if extracted else {}
    read = write_rows(readings_table(job.store.workspace), readings)
    return BatchResult(outcomes, written, this_worker(), read)


def _quickly(
    contents: Iterator[Content], job: ExtractionJob, readings: list[Row | None]
) -> Iterator[Extraction | ImageError]:
    with Watchdog(job.image_timeout) as watchdog:

        def timed() -> Iterator[tuple[bytes, bytes | None]]:
            # The clock stops while the next image is fetched: slow storage is no image's fault.
            for content in contents:
                watchdog.start()
                if job.reads_sheets:
                    readings.append(stored_row(content, attempt(reading_of, content)))
                yield content.image, content.mask
                del content
                watchdog.stop()
            watchdog.start()

        yield from extract_pairs(timed(), job.store.recipe)


def _carefully(
    contents: Iterator[Content], job: ExtractionJob, readings: list[Row | None]
) -> Iterator[Extraction | ImageError]:
    recipe = job.store.recipe
    with closing(Sandbox(job.image_timeout, partial(warm_up, recipe))) as sandbox:
        for content in contents:
            outcome = sandbox.run(partial(_extract_one, content, job.store))
            # What crashes or hangs the decoder would only do so again.
            if job.reads_sheets and isinstance(outcome, Extraction | NoPlantError):
                readings.append(stored_row(content, sandbox.run(partial(reading_of, content))))
            yield outcome


def _extract_one(content: Content, store: FeatureStore) -> Extraction | ImageError:
    return next(extract([content.image], store.recipe, [content.mask]))


@lru_cache(maxsize=2)
def _known_keys(scratch: Location) -> KnownKeys:
    try:
        return KnownKeys(scratch / KNOWN_KEYS)
    except (OSError, InputError) as error:
        # It joined after the flow's own check.
        raise InputError(f"{this_worker()} {CANNOT_SEE_WORKSPACE} ({error})") from None


@lru_cache(maxsize=2)
def _forgotten(scratch: Location) -> frozenset[str]:
    return frozenset((scratch / FORGOTTEN_HASHES).read().decode().split())
