"""Pictures of sheets with what was read from them: centimetres, barcodes and single leaves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import pyarrow as pa

from leafcore.arrays import Array
from leafcore.errors import LeafflowError
from leafcore.images.decoding import decode
from leafcore.images.files import failing_alone
from leafcore.images.morphology import to_complex
from leafcore.images.strips import Strip
from leafflow_tasks.reports.page import render
from leafflow_tasks.reports.thumbnails import draw_outlines, jpeg_uri, write_number
from leafflow_tasks.storage.spool import Spool
from leafflow_tasks.storage.uris import stored
from leafflow_tasks.store.catalogue import lean_snapshot
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.features import content_key
from leafflow_tasks.store.sheets import (
    leaves_table,
    readings_table,
    rows_of_few,
    stage_readings,
)
from leafflow_tasks.store.workspace import Workspace

MOST_DRAWN = 60
_SIDE, _DECODED = 480, 1400
_RULER_SIZE, _MOST_CENTIMETRES = (480, 80), 10
_CENTIMETRE, _BARCODE = (255, 40, 40), (255, 0, 200)


@dataclass(frozen=True)
class DrawnSheet:
    """`picture` and `ruler` are data URIs. `leaves` is None if none have been looked for."""

    source: str
    picture: str
    ruler: str | None
    pixels_per_mm: float | None
    barcodes: list[str]
    leaves: int | None


def draw_sheets(workspace: Workspace, collection: Collection, looked_at: Sequence[Spool]) -> list[DrawnSheet]:
    """Those with a `source` in `looked_at` that have been read or, of very many, an even sample."""
    sources = (part for rows in looked_at for part in rows.parts(["source"]))
    with lean_snapshot(workspace) as current:
        stage_readings(workspace, current, [])
        shown = current.query(
            """FROM (SELECT source, sha256, key FROM catalogue
                     SEMI JOIN wanted USING (source) SEMI JOIN readings USING (sha256)
                     WHERE collection = $name ORDER BY hash(source) LIMIT $most) ORDER BY source""",
            wanted=Spool(pa.schema({"source": pa.string()}), sources),
            name=collection.name,
            most=MOST_DRAWN,
        )
    columns = ["barcodes", "ruler_pixels_per_mm", "centimetres"]
    readings = rows_of_few(readings_table(workspace), shown["sha256"], columns)
    leaves = rows_of_few(leaves_table(workspace, collection.parsed_recipe), shown["key"], ["leaves"])
    sheets = (
        sheet | readings[sheet["sha256"]] | leaves.get(sheet["key"], {"leaves": None})
        for sheet in shown.to_pylist()
        if readings.get(sheet["sha256"], {}).get("barcodes") is not None
    )
    return [drawn for sheet in sheets if (drawn := _draw(sheet))]


def write_leaves_report(workspace: Workspace, searched: Sequence[tuple[Collection, Spool]]) -> str:
    """A page of the sheets whose leaves have just been found."""
    drawn = [
        sheet for collection, sources in searched for sheet in draw_sheets(workspace, collection, [sources])
    ]
    report = workspace.new_report("leaves")
    report.write(render("leaves.html", sheets=drawn, searched=sum(len(sources) for _, sources in searched)))
    return report.uri


def _draw(sheet: dict[str, Any]) -> DrawnSheet | None:
    try:
        with failing_alone():
            content = stored(sheet["source"]).read()
            if content_key(content, None)[0] != sheet["sha256"]:
                return None
            picture = decode(content, _DECODED)
    except OSError, LeafflowError:
        # An image that has moved since must not cost the report.
        return None
    small = decode(picture.rgb, _SIDE).rgb.copy()
    shrink = np.divide(small.shape[1::-1], picture.original_size)
    leaves = sheet["leaves"] or []
    draw_outlines(small, [leaf["outline"] * shrink for leaf in leaves])
    for number, leaf in enumerate(leaves, 1):
        write_number(
            small, number, *np.rint((leaf["centre_x_px"], leaf["centre_y_px"]) * shrink).astype(int).tolist()
        )
    for code in sheet["barcodes"]:
        centre, size, angle = cv2.minAreaRect((code["corners"] * shrink).astype(np.float32))
        box = cv2.boxPoints((centre, (size[0] + 10, size[1] + 10), angle))
        cv2.polylines(small, [box.round().astype(np.int32)], True, _BARCODE, 2, cv2.LINE_AA)
    ruler = None
    if len(sheet["centimetres"] or ()) > 1:
        for x, y in np.rint(sheet["centimetres"] * shrink).astype(int).tolist():
            cv2.circle(small, (x, y), 2, _CENTIMETRE, cv2.FILLED, cv2.LINE_AA)
        places = sheet["centimetres"] * np.divide(picture.rgb.shape[1::-1], picture.original_size)
        ruler = jpeg_uri(_close_up(picture.rgb, to_complex(places - 0.5)))
    codes, count = (
        [code["text"] for code in sheet["barcodes"]],
        None if sheet["leaves"] is None else len(leaves),
    )
    return DrawnSheet(sheet["source"], jpeg_uri(small), ruler, sheet["ruler_pixels_per_mm"], codes, count)


def _close_up(rgb: Array, centimetres: Array) -> Array:
    """The ruler laid level, with a mark at each centimetre that was found."""
    centimetres = centimetres[: _MOST_CENTIMETRES + 1]
    if (centimetres[-1] - centimetres[0]).real < -abs(centimetres[1] - centimetres[0]):
        centimetres = centimetres[::-1]
    (width, height), step = _RULER_SIZE, _RULER_SIZE[0] / (_MOST_CENTIMETRES + 2)
    along = complex(centimetres[1] - centimetres[0]) / step
    view = Strip(complex(centimetres[0]) - complex(step, height / 2) * along, along, width, height).cut(rgb)
    for number in range(len(centimetres)):
        x = round(step * (number + 1))
        cv2.line(view, (x, height // 2 - 10), (x, height // 2 + 10), _CENTIMETRE, 2)
    return view
