"""Records claim images, and the surest claim to each image wins if it has no rival."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from leafcore.arrays import Mask
from leafflow_tasks.labels.image_index import Fit, ImageIndex
from leafflow_tasks.tables.delimited import Report

_TEXTS = (
    *("image", "specimen", "gathering", "occurrence_id", "record_id", "catalog_number", "institution"),
    *("licence", "verbatim", "name", "species", "genus", "family"),
)
SCHEMA = pa.schema(
    [*((name, pa.string()) for name in _TEXTS), ("certain", pa.bool_()), ("extra", pa.string())]
)
CLAIM_SCHEMA = pa.schema([("line", pa.int64()), ("key", pa.string()), ("link", pa.string()), *SCHEMA])
_RIVALS_SHOWN = 4


class PackedRows:
    """Batches of CLAIM_SCHEMA, compressed: a million records with all their columns take a gigabyte."""

    def __init__(self) -> None:
        self._batches: list[tuple[int, int, bytes]] = []

    def __len__(self) -> int:
        return len(self._batches)

    def append(self, batch: pa.RecordBatch) -> None:
        content = batch.serialize()
        self._batches.append((len(batch), len(content), pa.compress(content, "lz4", asbytes=True)))

    def read(self, chosen: Mask, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for rows, size, content in self._batches:
            kept, chosen = chosen[:rows], chosen[rows:]
            if kept.any():
                batch = pa.ipc.read_record_batch(pa.decompress(content, size, "lz4"), CLAIM_SCHEMA)
                yield batch.select(columns).filter(pa.array(kept))


class Settlement(NamedTuple):
    """`outbid` has the line, key and link of each claim by a record that won no image."""

    batches: Callable[[Sequence[str]], Iterator[pa.RecordBatch]]
    images_without_row: list[str]
    outbid: list[dict[str, Any]]


class Claims:
    def __init__(self, index: ImageIndex) -> None:
        self._index = index
        self._batches = PackedRows()
        self._positions, self._fits, self._records = array("i"), array("b"), array("q")

    def add(
        self, batch: pa.RecordBatch, records: Iterable[int], positions: Iterable[int], fits: Iterable[int]
    ) -> None:
        """Rows of CLAIM_SCHEMA, each with its record's place in the block, its image and how that fits."""
        self._records.extend(len(self._batches) << 32 | record for record in records)
        self._positions.extend(positions)
        self._fits.extend(fits)
        self._batches.append(batch)

    def settle(self, source: str, report: Report) -> Settlement:
        images = self._index.images
        positions, fits, records = np.array(self._positions), np.array(self._fits), np.array(self._records)
        best = np.full(len(images), Fit.VIEW, np.int8)
        np.minimum.at(best, positions, fits)
        won = fits == best[positions]
        for claim in np.flatnonzero(won & (fits == Fit.VIEW)).tolist():
            won[claim] = not self._index.is_own_number(self._positions[claim])
        outbid = self._read(~np.isin(records, records[won]), "line", "key", "link")

        contested = won & (np.bincount(positions[won], minlength=len(images))[positions] > 1)
        won &= ~contested
        rivals: dict[int, list[dict[str, Any]]] = defaultdict(list)
        rows = self._read(contested, "line", "link", "verbatim", "name", "certain", "specimen")
        for claim, row in zip(np.flatnonzero(contested).tolist(), rows, strict=True):
            rivals[self._positions[claim]].append(row | {"claim": claim})
        for position, claims in rivals.items():
            if problem := _dispute(claims, images[position], by_file=best[position] <= Fit.FILE_STEM):
                report(f"{source}, {problem}; none of them is used")
            else:
                won[next((claim for claim in claims if claim["name"]), claims[0])["claim"]] = True

        unlabelled = np.flatnonzero(np.bincount(positions[won], minlength=len(images)) == 0).tolist()
        return Settlement(partial(self._batches.read, won), [images[i] for i in unlabelled], outbid)

    def _read(self, chosen: Mask, *columns: str) -> list[dict[str, Any]]:
        return [row for part in self._batches.read(chosen, columns) for row in part.to_pylist()]


def _dispute(rivals: list[dict[str, Any]], image: str, by_file: bool) -> str | None:
    """Records that give one file or link may share it, as on a mixed sheet. A number belongs to one."""
    shown = rivals[:_RIVALS_SHOWN]
    more = f" and {len(rivals) - len(shown)} more" if len(rivals) > len(shown) else ""
    lines = f"lines {', '.join(str(rival['line']) for rival in shown)}{more}"

    def listed(column: str, word: str) -> str:
        return f" {word} ".join(dict.fromkeys(repr(rival[column]) for rival in shown))

    identity = "link" if by_file else "specimen"
    if len({rival[identity] for rival in rivals} - {""}) > 1:
        return f"{lines}: {image} is ambiguous, as it could be {listed(identity, 'or')}"
    if len({(rival["name"], rival["certain"]) for rival in rivals if rival["name"]}) > 1:
        return f"{lines}: the rows disagree about {image} ({listed('verbatim', 'against')})"
    return None
