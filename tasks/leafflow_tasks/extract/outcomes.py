"""What becomes of each row of a listing: it is read, hashed and, if it is new, described."""

import math
import time
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from leafcore.errors import ImageError, NoPlantError, OutOfMemoryError
from leafcore.extraction import Extraction
from leafflow_tasks.extract.reading import Content, Unread, read_ahead
from leafflow_tasks.store.schemas import FORGOTTEN, LISTING

OUTCOME = pa.schema(
    [
        *LISTING,
        *((name, pa.string()) for name in ("sha256", "key", "reason")),
        ("missing", pa.bool_()),
        ("no_plant", pa.bool_()),
        ("leaves", pa.int64()),
        ("quality", pa.float32()),
        ("flags", pa.list_(pa.string())),
    ]
)


def describe_rows(
    rows: Sequence[Mapping[str, Any]],
    describe: Callable[[Iterator[Content]], Iterable[Extraction | ImageError]],
    known: Container[str],
    forgotten: Container[str],
    deadline: float = math.inf,
) -> tuple[pa.Table, dict[tuple[str, str], Extraction]]:
    """An OUTCOME row for each LISTING row, and the features of the contents not `known`, by `content_key`.

    It stops early, with fewer rows, once `time.monotonic()` has passed `deadline`.
    """
    outcomes: list[dict[str, Any]] = []
    wanted: dict[tuple[str, str], None] = {}

    def new_contents() -> Iterator[Content]:
        for content in read_ahead(rows):
            row = rows[len(outcomes)]
            if isinstance(content, Unread):
                # With no stamp, the next ingest tries the file again.
                stamp = row["stamp"] if content.lasting else None
                outcomes.append({**row, "stamp": stamp, "reason": content.reason, "missing": content.missing})
                continue
            read = {"size": len(content.image), "stamp": content.stamp}
            if content.sha256 in forgotten:
                outcomes.append({**row, **read, "reason": FORGOTTEN})
                continue
            outcomes.append({**row, **read, "sha256": content.sha256, "key": content.key})
            hashes = content.sha256, content.key
            if hashes not in wanted and content.key not in known:
                wanted[hashes] = None
                yield content
            # Two very large files must not be in memory at once.
            del content
            if time.monotonic() > deadline:
                return

    described = list(describe(new_contents()))
    results = dict(zip(wanted, described, strict=True))
    for outcome in outcomes:
        result = results.get((outcome.get("sha256", ""), outcome.get("key", "")))
        if isinstance(result, ImageError):
            outcome |= {"reason": str(result), "no_plant": isinstance(result, NoPlantError)}
            if isinstance(result, OutOfMemoryError):
                outcome["stamp"] = None
        elif result is not None:
            outcome |= {
                "leaves": len(result.leaves),
                "quality": result.quality.score,
                "flags": result.quality.flags,
            }
    extracted = {hashes: result for hashes, result in results.items() if isinstance(result, Extraction)}
    return pa.Table.from_pylist(outcomes, OUTCOME), extracted
