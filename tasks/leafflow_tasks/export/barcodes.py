"""The barcodes of sheets, from the store, each with a name that its file could be given."""

import posixpath
from collections.abc import Iterator
from itertools import count
from typing import Any

import pyarrow as pa

from leafflow_tasks.export.file_names import file_name
from leafflow_tasks.labels.barcodes import CAMERA_NAME, numbers_in, repeats
from leafflow_tasks.labels.links import LINK
from leafflow_tasks.store.catalogue import snapshot
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.sheets import stage_readings
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.writing import write_table, writing

_COLUMNS = (
    "source",
    "barcode",
    "symbology",
    "proposed_name",
    "catalog_number",
    "species",
    "conflict",
    "reason",
)
_SCHEMA = pa.schema(dict.fromkeys((*_COLUMNS, "collection", "sha256"), pa.string()))


def export_barcodes(workspace: Workspace, collections: list[Collection], file: str) -> int:
    """A row per barcode, and one with the reason for a sheet that has none. Returns how many barcodes."""
    with snapshot(workspace) as current:
        stage_readings(workspace, current, ["barcodes", "fault"])
        sheets = current.query(
            """SELECT source, collection, sha256, catalog_number, name AS species,
                      barcodes AS codes,
                      if(conflict = 'barcode', rival, NULL) AS conflict,
                      if(barcodes IS NULL, coalesce(fault, reason, $unread), 'none could be read') AS reason
               FROM images LEFT JOIN readings USING (sha256)
               WHERE list_contains($names, collection) ORDER BY source, collection""",
            names=[collection.name for collection in collections],
            unread="it has not been read; ingest it again",
        )
    # Some disks take no notice of case.
    taken, written = {source.casefold() for source in sheets["source"].to_pylist()}, 0

    def batches() -> Iterator[pa.RecordBatch]:
        nonlocal written
        for batch in sheets.to_batches(8192):
            rows = [row for sheet in batch.to_pylist() for row in _rows(sheet, taken)]
            written += sum("barcode" in row for row in rows)
            yield pa.RecordBatch.from_pylist(rows, _SCHEMA)

    with writing(file) as (stream, suffix):
        write_table(pa.RecordBatchReader.from_batches(_SCHEMA, batches()), stream, suffix)
    return written


def _rows(sheet: dict[str, Any], taken: set[str]) -> list[dict[str, Any]]:
    if not sheet["codes"]:
        return [sheet]
    name = _proposed_name(sheet, taken)
    return [
        sheet
        | {"barcode": code["text"], "symbology": code["symbology"], "proposed_name": name, "reason": None}
        for code in sheet["codes"]
    ]


def _proposed_name(sheet: dict[str, Any], taken: set[str]) -> str:
    """After its record's barcode, else its first that is no URL. No two files of a folder get one name."""
    folder, name = posixpath.split(sheet["source"])
    stem, suffix = posixpath.splitext(name)
    texts = [code["text"] for code in sheet["codes"]]
    if any(repeats(stem, text) for text in texts) and not CAMERA_NAME.match(stem):
        return str(name)
    text = min(
        texts, key=lambda text: (not repeats(sheet["catalog_number"] or "-", text), bool(LINK.match(text)))
    )
    number = file_name(numbers_in(text)[-1] if LINK.match(text) else text)
    names = (f"{number}_{view}{suffix}" if view > 1 else number + suffix for view in count(1))
    proposed = next(name for name in names if f"{folder}/{name}".casefold() not in taken)
    taken.add(f"{folder}/{proposed}".casefold())
    return str(proposed)
