"""A collection's label tables: which of them count, and what they say when laid over each other."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.errors import InputError
from leafflow_tasks.labels.barcodes import Barcodes
from leafflow_tasks.labels.columns import COLUMNS
from leafflow_tasks.labels.matching import LabelMatch, match_labels
from leafflow_tasks.storage.memory import return_freed_memory
from leafflow_tasks.storage.spool import PART_ROWS, Spool
from leafflow_tasks.storage.uris import locate, stored
from leafflow_tasks.store.catalogue import Snapshot
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.schemas import CLAIM_COLUMNS, LABELS, NAME_COLUMNS, RECORD_COLUMNS
from leafflow_tasks.tables.reading import find_columns, folded
from leafflow_tasks.tables.rows import completed

VALUES = (*NAME_COLUMNS, "certain", *RECORD_COLUMNS, *CLAIM_COLUMNS)
EARLIER = "tables given to an earlier release"
_ROWS = pa.schema(map(LABELS.field, ("path", *VALUES)))
# A new export of a database lacks a few of the last one's rows. A list of amendments lacks most.
_NEW_EDITION = 0.9
_FEWEST_OF_AN_EDITION = 5
# For a table that has gone, there is no other way on.
_STANDS_IN = 0.5
_ONLY_NAMES_OR_FINDS = (
    *("file", "source", "associated_media", "barcode", "specimen", "scientific_name", "species", "genus"),
    *("specific_epithet", "infraspecific_epithet", "label", "authorship", "taxon_rank", "qualifier"),
)


@dataclass(frozen=True)
class Layer:
    """One table's rows are in `view`. It has `size` in all, with those whose images are not there.

    Its `facts` are the kinds of thing that it tells besides names.
    """

    name: str
    view: str
    size: int
    facts: frozenset[str]
    match: LabelMatch | None = None


@dataclass(frozen=True)
class Tables:
    """`layers` go from the lowest up, and `dropped` names those that the last one has taken the place of."""

    layers: list[Layer]
    dropped: list[str]

    def remembered_by(self, collection: Collection, sequence: int) -> Collection:
        names = [layer.name for layer in self.layers]
        earlier = min(collection.earlier_labels or 0, sequence - 1) if EARLIER in names else None
        return replace(collection, tables=[name for name in names if name != EARLIER], earlier_labels=earlier)

    @property
    def sql(self) -> str:
        """A row for each image that any of them has one for, with its `path` and the `layer` that gave it."""
        lowest, *higher = self.layers or [Layer("", "(FROM label_rows LIMIT 0)", 0, frozenset())]
        sql = f"SELECT {', '.join(_ROWS.names)}, 0 AS layer FROM {lowest.view}"
        for number, layer in enumerate(higher, 1):
            sql = _overlaid(sql, layer, number)
        return sql


def read_labels(
    uri: str,
    paths: Iterable[str],
    pattern: str | None,
    column: str | None = None,
    barcodes: Barcodes | None = None,
) -> LabelMatch:
    """`match_labels` for a table or archive on a disk or in S3."""
    try:
        with stored(uri).as_local() as local:
            return match_labels(local, paths, pattern, column, barcodes)
    except FileNotFoundError:
        raise InputError(f"{uri}: no such file; check the path") from None


def read_column(table: str, paths: list[str], pattern: str | None, column: str) -> list[str | None]:
    """Each image's value in a column of a user's table, which needs no plant names."""
    match = read_labels(locate(table).uri, paths, pattern, column)
    if match.problems:
        raise InputError(match.problems[0])
    filled = match.rows.filter(pc.field("name").is_valid())
    values = dict(zip(filled["image"].to_pylist(), filled["verbatim"].to_pylist(), strict=True))
    return [values.get(path) for path in paths]


def read_tables(
    current: Snapshot, collection: Collection, images: Spool, added: str | None, barcodes: Barcodes
) -> Tables:
    """Read all that the collection remembers, and the one `added` over them, as they are now.

    `current` must have the `images` as its view `listed_paths`.
    """
    uris = [uri for uri in collection.tables if uri != added] + ([added] if added else [])
    missing = [uri for uri in uris if uri != added and not stored(uri).exists()]
    read = partial(read_labels, pattern=collection.pattern, barcodes=barcodes)
    layers = [
        _staged(current, uri, f"table_{number}", read(uri, images.values("path")))
        for number, uri in enumerate(uris)
        if uri not in missing
    ]
    if missing and not (added and _covers(current, layers[-1], _stored(current, collection), _STANDS_IN)):
        raise InputError(
            f"the collection {collection.name!r} takes labels from {missing[0]}, which has gone; restore it, "
            "or give --labels '' and then --labels for each table that counts"
        )
    dropped = list(missing)
    if collection.earlier_labels:
        earlier = _stored(current, collection, collection.earlier_labels)
        if not any(_replaces(current, layer, earlier, _NEW_EDITION) for layer in layers):
            layers.insert(0, earlier)
    if added:
        # A table that is read again only pushes out those that it hides altogether.
        share = 1 if added in collection.tables else _NEW_EDITION
        dropped += [layer.name for layer in layers[:-1] if _replaces(current, layers[-1], layer, share)]
    return Tables([layer for layer in layers if layer.name not in dropped], dropped)


def _staged(current: Snapshot, uri: str, view: str, match: LabelMatch) -> Layer:
    def parts() -> Iterator[pa.Table]:
        for part in match.parts():
            rows = part.rename_columns({"image": "path"})
            conflict = pc.if_else(rows["rival"].is_valid(), "history", None)
            yield completed(rows.append_column("conflict", conflict), _ROWS)
        for some in batched(match.disputes.items(), PART_ROWS, strict=False):
            disputed = [{"path": path, "conflict": kind, "rival": text} for path, (kind, text) in some]
            yield pa.Table.from_pylist(disputed, _ROWS)

    current.stage(view, _ROWS, parts())
    # So that the disk does not hold a large archive's rows twice.
    lean = replace(match, parts=lambda: iter(()))
    return_freed_memory()
    with_image = current.count(f"FROM {view}")
    return Layer(uri, view, with_image + len(match.rows_without_image), _facts(match.headers), lean)


def _stored(current: Snapshot, collection: Collection, until: int = 2**62) -> Layer:
    """The labels that tables had given the listed images by that sequence."""
    # A collection's name holds no quotation mark.
    view = f"""(FROM (FROM label_rows SEMI JOIN listed_paths USING (path)
                      WHERE collection = '{collection.name}' AND origin = 'table' AND sequence <= {until}
                      QUALIFY row_number() OVER (PARTITION BY path ORDER BY sequence DESC) = 1)
                WHERE coalesce(verbatim, specimen) NOT NULL)"""
    headers = current.query(
        f"""SELECT unnest(json_keys(extra)) FROM {view}
            UNION SELECT 'occurrenceID' FROM {view} WHERE occurrence_id NOT NULL"""
    )
    size = current.count(
        """FROM labels SEMI JOIN catalogue USING (collection, path)
           WHERE collection = $name AND origin = 'table' AND coalesce(verbatim, specimen) NOT NULL""",
        name=collection.name,
    )
    return Layer(EARLIER, view, size, _facts(headers[0].to_pylist()))


def _facts(headers: Sequence[str]) -> frozenset[str]:
    known = find_columns(headers, COLUMNS)
    others = {folded(header) for at, header in enumerate(headers) if at not in known.values()}
    return frozenset(others | known.keys() - set(_ONLY_NAMES_OR_FINDS))


def _replaces(current: Snapshot, new: Layer, old: Layer, share: float) -> bool:
    return new.facts >= old.facts and _covers(current, new, old, share)


def _covers(current: Snapshot, new: Layer, old: Layer, share: float) -> bool:
    """Whether it has that share of the old one's rows, both in all and for tonight's images."""
    counts = current.query(
        f"SELECT count(new.path), count(*) FROM {old.view} old LEFT JOIN {new.view} new USING (path)"
    )
    covered, rows = (column[0].as_py() for column in counts.columns)

    def nearly(some: int, every: int) -> bool:
        return some >= share * every or (share < 1 and some == every - 1 >= _FEWEST_OF_AN_EDITION)

    # With none of its images in the source tonight, nothing shows what a table is.
    return bool(rows) and nearly(covered, rows) and nearly(new.size, old.size)


def _overlaid(lower: str, layer: Layer, number: int) -> str:
    """What the table has no column for is filled in, so that a list of new names does not undo an archive."""
    assert layer.match is not None
    same_record = " AND ".join(
        f"coalesce(ltrim(new.{key}, '0') = ltrim(old.{key}, '0'), true)"
        for key in ("occurrence_id", "catalog_number")
    )
    merged = {name: f"new.{name}" for name in VALUES}
    for name in layer.match.absent:
        merged[name] = f"if({same_record}, coalesce(old.{name}, new.{name}), new.{name})"
    merged["family"] = "coalesce(new.family, if(new.genus = old.genus, old.family, NULL))"
    cleared = json.dumps(dict.fromkeys(layer.match.headers)).encode().hex()
    merged["extra"] = f"""if({same_record} AND old.extra NOT NULL, json_merge_patch(
        old.extra, decode(unhex('{cleared}')), coalesce(new.extra, '{{}}'))::VARCHAR, new.extra)"""
    values = ", ".join(
        f"if(new.path IS NULL, old.{name}, {value}) AS {name}" for name, value in merged.items()
    )
    return f"""SELECT path, {values}, if(new.path IS NULL, old.layer, {number}) AS layer
               FROM ({lower}) old FULL JOIN {layer.view} new USING (path)"""
