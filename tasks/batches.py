"""One batch on a worker: read, hash, describe what is new, and write its features."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from leafcore.arrays import Array
from leafcore.errors import ImageError, LeafflowError
from leafcore.extraction import Extraction, extract, extract_pairs
from leafcore.recipes import Recipe
from tasks.delta import DataFile
from tasks.features import FeatureStore, key_array, positions
from tasks.isolation import Sandbox, Watchdog
from tasks.reading import Content, Unread, read_ahead
from tasks.sources import LISTING
from tasks.storage import Location
from tasks.worker import use_one_thread

KNOWN_KEYS = "known.npy"
OUTCOME = pa.schema(
    [
        *LISTING,
        *((name, pa.string()) for name in ("sha256", "key", "reason")),
        *((name, pa.bool_()) for name in ("missing", "computed")),
        ("quality", pa.float32()),
        ("flags", pa.list_(pa.string())),
    ]
)


@dataclass(frozen=True)
class ExtractionJob:
    """`scratch` holds KNOWN_KEYS, the images that the store has already."""

    store: FeatureStore
    scratch: Location
    image_timeout: float


@dataclass(frozen=True)
class BatchResult:
    outcomes: pa.Table
    file: DataFile | None


def extract_batch(job: ExtractionJob, number: int, batch: pa.Table) -> BatchResult:
    rows = batch.to_pylist()
    warm_up(job.store.recipe)
    # The mark outlives a worker that dies, and so tells the next attempt to be careful.
    if not (job.scratch / f"started-{number}").create(b""):
        return _run(job, rows, careful=True)
    try:
        return _run(job, rows, careful=False)
    except (LeafflowError, OSError):
        raise
    except Exception:
        # Some image broke a library in a way that nobody foresaw. The sandbox finds out which.
        return _run(job, rows, careful=True)


_warm: set[str] = set()


def warm_up(recipe: Recipe) -> None:
    """Compile and load what a recipe needs, before any image is timed."""
    if recipe.fingerprint not in _warm:
        from leafcore.drawing import SPECIES, draw_leaf

        use_one_thread()
        list(extract([draw_leaf(SPECIES[0], 0, 256)], recipe))
        use_one_thread()
        _warm.add(recipe.fingerprint)


def _run(job: ExtractionJob, rows: Sequence[Mapping[str, Any]], careful: bool) -> BatchResult:
    known = _known_keys(job.scratch)
    outcomes: list[dict[str, Any]] = []
    wanted: dict[tuple[str, str], None] = {}

    def new_contents() -> Iterator[Content]:
        for row, content in zip(rows, read_ahead(rows), strict=True):
            if isinstance(content, Unread):
                # With no stamp, the next ingest tries the file again.
                stamp = row["stamp"] if content.lasting else None
                outcomes.append({**row, "stamp": stamp, "reason": content.reason, "missing": content.missing})
                continue
            outcomes.append({**row, "sha256": content.sha256, "key": content.key})
            if (content.sha256, content.key) not in wanted and positions(known, key_array([content.key]))[
                0
            ] < 0:
                wanted[content.sha256, content.key] = None
                yield content

    described = list((_carefully if careful else _quickly)(new_contents(), job))
    results = dict(zip(wanted, described, strict=True))
    for outcome in outcomes:
        result = results.get((outcome.get("sha256", ""), outcome.get("key", "")))
        if isinstance(result, ImageError):
            outcome["reason"] = str(result)
        elif result is not None:
            outcome |= {"computed": True, "quality": result.quality.score, "flags": result.quality.flags}
    extracted = {key: result for key, result in results.items() if isinstance(result, Extraction)}
    return BatchResult(
        pa.Table.from_pylist(outcomes, OUTCOME), job.store.write_file(extracted) if extracted else None
    )


def _quickly(contents: Iterator[Content], job: ExtractionJob) -> Iterator[Extraction | ImageError]:
    with Watchdog(job.image_timeout) as watchdog:

        def timed() -> Iterator[tuple[bytes, bytes | None]]:
            # The clock stops while the next image is fetched: slow storage is no image's fault.
            for content in contents:
                watchdog.start()
                yield content.image, content.mask
                watchdog.stop()
            watchdog.start()

        yield from extract_pairs(timed(), job.store.recipe)


def _carefully(contents: Iterator[Content], job: ExtractionJob) -> Iterator[Extraction | ImageError]:
    recipe = job.store.recipe
    with closing(Sandbox(job.image_timeout, partial(warm_up, recipe))) as sandbox:
        for content in contents:
            yield sandbox.run(partial(_extract_one, content, recipe))


def _extract_one(content: Content, recipe: Recipe) -> Extraction | ImageError:
    return next(extract([content.image], recipe, [content.mask]))


@lru_cache(maxsize=2)
def _known_keys(scratch: Location) -> Array:
    keys: Array = np.load(io.BytesIO((scratch / KNOWN_KEYS).read()))
    return keys
