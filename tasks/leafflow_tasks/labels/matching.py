"""Joins the records of a table or a Darwin Core Archive to the images of a source."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, groupby
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.errors import InputError, suggest
from leafcore.taxa import is_placeholder
from leafflow_tasks.labels.archives import Archive, is_archive, open_archive
from leafflow_tasks.labels.barcodes import Barcodes
from leafflow_tasks.labels.claims import CLAIM_SCHEMA, SCHEMA, Claims, Settlement
from leafflow_tasks.labels.columns import COLUMNS, Cells, other_names
from leafflow_tasks.labels.determinations import GBIF_COLUMNS, NAME_COLUMNS, determine
from leafflow_tasks.labels.disputes import Dispute
from leafflow_tasks.labels.extensions import HISTORY, MEDIA, History, Lookup, Media, Verbatim, look_up
from leafflow_tasks.labels.extras import json_objects
from leafflow_tasks.labels.gatherings import gathering
from leafflow_tasks.labels.image_index import Fit, Found, ImageIndex, is_rounded
from leafflow_tasks.labels.links import download_names
from leafflow_tasks.storage.on_disk import DiskDict, DiskGroups, DiskList
from leafflow_tasks.storage.spool import PART_ROWS, Spool
from leafflow_tasks.tables.reading import find_columns, open_table

_NUMBER_COLUMNS = ("catalog_number", "barcode", "specimen")
_KEY_COLUMNS = ("file", *_NUMBER_COLUMNS, "occurrence_id", "gbif_id", "associated_media")
# These have a column of their own in LabelMatch.rows, so `extra` leaves them out.
_OWN_COLUMNS = ("file", "scientific_name", "catalog_number", "occurrence_id", "id", "institution", "licence")
_SOURCES = {
    "specimen": (*_NUMBER_COLUMNS, "occurrence_id"),
    "gathering": ("collector_number",),
    "occurrence_id": ("occurrence_id",),
    "record_id": ("id", "gbif_id"),
    "catalog_number": ("catalog_number", "barcode"),
    "institution": ("institution",),
    "licence": ("licence",),
}
_MEDIA_SEPARATOR = re.compile(r"\s*[|;\n]\s*|[,\s]+(?=(?:https?|ftp)://)")
_UNMATCHED = pa.schema([("line", pa.int64()), ("key", pa.string())])

type _Fittings = dict[int, tuple[int, str, str]]
"""By an image's position: its Fit, the link that led to it, and its own licence."""


class _Record(NamedTuple):
    """The columns that tie a row to its images, of which the first that is filled is its key."""

    file: str
    catalog_number: str
    barcode: str
    specimen: str
    occurrence_id: str
    gbif_id: str
    associated_media: str
    id: str
    other_catalog_numbers: str
    institution: str
    licence: str
    collector: str
    collector_number: str

    def key(self) -> str | None:
        return next(filter(None, self[:8]), None)

    def other_numbers(self) -> list[str]:
        # Symbiota writes "Accession number: 123; Barcode: 456".
        others = filter(None, self.other_catalog_numbers.replace("|", ";").split(";"))
        return [other.rpartition(":")[2].strip() for other in others]


@dataclass(frozen=True)
class LabelMatch:
    """The outcome of a join. `parts` reads `rows` a few at a time. The `headers` lack the `absent` ones.

    `problems` are rows that were not used, and `rounded` collectors' numbers that were not. Images with
    `disputes` have no row. `missing_links` gives each link the name to save it under.
    """

    parts: Callable[[], Iterator[pa.Table]]
    images_without_row: DiskList[str]
    rows_without_image: Spool
    problems: DiskList[str]
    rounded: DiskList[str]
    disputes: Mapping[str, Dispute]
    missing_links: Mapping[str, str]
    headers: list[str]
    absent: set[str]

    @cached_property
    def rows(self) -> pa.Table:
        """One for each image that has a record."""
        return pa.concat_tables([SCHEMA.empty_table(), *self.parts()])


def match_labels(
    path: Path,
    images: Iterable[str],
    pattern: str | None = None,
    column: str | None = None,
    barcodes: Barcodes | None = None,
) -> LabelMatch:
    """Label `images`, which are relative paths, from a local table, zipped archive or archive folder.

    The first group of the regular expression `pattern` takes the catalogue number from a file name.
    With `column`, its cells take the place of the plant names.
    """
    problems = DiskList[str]()
    with ExitStack() as stack:
        if is_archive(path):
            archive = stack.enter_context(open_archive(path, problems.append))
        else:
            wanted = {**COLUMNS, "given": other_names(column or "")}
            archive = Archive(stack.enter_context(open_table(path, wanted, problems.append)), [])
        positions = _label_columns(archive, column)
        if column:
            archive = Archive(archive.core, [part for part in archive.extensions if part[0] != HISTORY])
        barcodes = barcodes or Barcodes()
        index = ImageIndex(images, pattern, barcodes.shown)
        join = _Join(archive, positions, index, problems)
        settled, unmatched, links = join.run(barcodes.misnamed)
    return LabelMatch(
        parts=settled.rows,
        images_without_row=settled.images_without_row,
        rows_without_image=unmatched,
        problems=problems,
        rounded=join.rounded,
        disputes=settled.disputes,
        missing_links=download_names(links, index.has_name),
        headers=archive.core.columns,
        absent={name for name, keys in _SOURCES.items() if positions.keys().isdisjoint(keys)},
    )


class _Join:
    def __init__(
        self, archive: Archive, positions: dict[str, int], index: ImageIndex, problems: DiskList[str]
    ) -> None:
        self._core, self._positions, self._index, self._problems = archive.core, positions, index, problems
        own = {self._positions.get(key) for key in _OWN_COLUMNS}
        self._extras = {name: at for at, name in enumerate(archive.core.columns) if at not in own}
        self._media, self._history, self._verbatim = (
            Media(archive, index),
            History(archive),
            Verbatim(archive),
        )
        if _has_occids(archive, positions):
            self._extras["occid"] = positions["id"]
        self._claims = Claims(index)
        self._keys_by_line = DiskGroups[int, str | None]()
        self._missing_links = DiskDict[str | None]()
        self.rounded = DiskList[str]()

    def run(self, misnamed: Mapping[str, str]) -> tuple[Settlement, Spool, Mapping[str, str | None]]:
        """Also the records that have no image, and the links that have none with their records' keys."""
        for block in self._core.blocks:
            self._join(Cells(block, self._positions))
        settled = self._claims.settle(self._core.source, self._problems.append, misnamed)
        for _, outbid in groupby(settled.outbid, lambda claim: claim.record):
            claims = list(outbid)
            self._keys_by_line.add(claims[0].line, claims[0].key)
            self._missing_links.update((claim.link, claim.key) for claim in claims)
        self._missing_links.update((claim.link, claim.key) for claim in settled.unplaced)
        unmatched = Spool(_UNMATCHED)
        for rows in batched(self._keys_by_line.by_key(), PART_ROWS, strict=False):
            unmatched.append(pa.table(list(zip(*rows, strict=True)), schema=_UNMATCHED))
        return settled, unmatched, self._missing_links

    def _join(self, cells: Cells) -> None:
        columns = [
            _numbers(cells, key) if key in _NUMBER_COLUMNS else cells.texts(key) for key in _Record._fields
        ]
        ids = cells.texts("id")
        determinations = self._verbatim.qualified(ids, self._history.current(cells, determine(cells)))
        claims, marks, offsets = [], [], []
        rows = zip(
            cells.block.lines.to_pylist(),
            map(_Record, *columns, strict=True),
            self._media.of(ids),
            strict=True,
        )
        for offset, (line, record, media) in enumerate(rows):
            if is_rounded(record.collector_number):
                self.rounded.append(self._rounding(line, "collector's number", record.collector_number))
            images, numbered, coded = self._images_of(line, record, media)
            first = min(images, key=images.__getitem__, default=0)
            for position, (fit, link, licence) in images.items():
                row = self._row(record, position, licence, first)
                claims.append((line, record.key(), link, *row, *determinations[offset]))
                marks.append((position, offset, fit, position in numbered, position in coded))
                offsets.append(offset)
            if not images and (any(record) or determinations[offset].verbatim):
                self._keys_by_line.add(line, record.key())
        if claims:
            others = {name: cells.block.columns[at] for name, at in self._extras.items()}
            extra = json_objects(others, pa.array(offsets))
            self._claims.add(pa.table([*zip(*claims, strict=True), extra], schema=CLAIM_SCHEMA), marks)

    def _images_of(
        self, line: int, record: _Record, media: list[Lookup]
    ) -> tuple[_Fittings, set[int], set[int]]:
        """The images that fit a record, those named for its number, and those that show one of its numbers.

        Notes the links that have none.
        """
        if record.associated_media and not media:
            references = filter(None, _MEDIA_SEPARATOR.split(record.associated_media))
            media = [look_up(self._index, [reference]) for reference in references]
        lookups = [*media, look_up(self._index, [record.file])] if record.file else media
        by_number = self._by_numbers(line, record)
        numbered = {position for _, position in by_number}
        by_number = by_number or self._by_other_numbers(record)
        if record.file and not by_number and not lookups[-1].found and "/" not in record.file:
            by_number = self._index.by_number(record.file, record.institution)  # A bare id, such as 7.
        images: _Fittings = {}
        for link, licence, found in lookups:
            if len(found) == 1 or (found and self._is_unambiguous(line, found, by_number)):
                _offer(images, found + self._index.views_beside(found[0][1]), link, licence)
        by_code = self._by_barcodes(record) if self._index.shown else []
        if by_number or by_code:
            # An image known only by its number has the licence of the record's images, if they share one.
            licences = {lookup.licence for lookup in media}
            _offer(images, by_number + by_code, "", licences.pop() if len(licences) == 1 else "")
        if len(images) < (len(media) or 1):
            self._missing_links.update((lookup.link, record.key()) for lookup in lookups if not lookup.found)
        return images, numbered, {position for _, position in by_code}

    def _by_barcodes(self, record: _Record) -> Found:
        own = record.catalog_number, record.barcode, record.occurrence_id
        numbers = {Fit.BARCODE: own, Fit.BARCODE_OF_OTHER_NUMBER: (record.specimen, *record.other_numbers())}
        return [
            (fit, position)
            for fit, some in numbers.items()
            for number in some
            for position in self._index.by_barcode(number, record.institution)
        ]

    def _by_numbers(self, line: int, record: _Record) -> Found:
        found: Found = []
        # Beside a file name, a plant's number groups images but does not name one: tree 7 is not 7.jpg.
        plant = "" if record.file else record.specimen
        for number in filter(None, (record.catalog_number, record.barcode, plant)):
            if is_rounded(number):
                self._problems.append(self._rounding(line, "number", number))
            else:
                found += self._index.by_number(number, record.institution)
        return found

    def _rounding(self, line: int, kind: str, number: str) -> str:
        return (
            f"{self._core.source}, line {line}: a spreadsheet has rounded the {kind} {number}; "
            "format the column as text and export it again"
        )

    def _by_other_numbers(self, record: _Record) -> Found:
        found: Found = []
        if record.gbif_id:
            found += self._index.by_number(record.gbif_id, "")
        for other in record.other_numbers():
            found += self._index.by_number(other, record.institution)
        if record.occurrence_id:
            found += self._index.by_identifier(record.occurrence_id)
        return found and [(max(fit, Fit.OTHER_NUMBER), position) for fit, position in found]

    def _is_unambiguous(self, line: int, found: Found, by_number: Found) -> bool:
        """One file name in several folders is ambiguous, unless it is also the catalogue number."""
        images = [self._index.images[position] for _, position in found]
        numbered = {position for _, position in found} <= {position for _, position in by_number}
        if numbered or len(set(map(posixpath.dirname, images))) == 1:
            return True
        self._problems.append(
            f"{self._core.source}, line {line}: the file name is ambiguous, as it fits {len(images)} images, "
            f"such as {images[0]} and {images[1]}; give its folder too"
        )
        return False

    def _row(self, record: _Record, position: int, licence: str, first: int) -> tuple[str | None, ...]:
        number = record.catalog_number or record.barcode or self._index.captured(position)
        # Rounding gives many specimens one number.
        number = None if number and is_rounded(number) else number
        specimen = record.specimen or number
        if specimen and record.institution:
            specimen = f"{record.institution}:{specimen}"
        return (
            self._index.images[position],
            specimen or record.occurrence_id or self._index.specimen_name(first),
            gathering(record.collector, record.collector_number),
            record.occurrence_id or None,
            record.id or record.gbif_id or None,
            number,
            record.institution or None,
            licence or record.licence or None,
        )


def _has_occids(archive: Archive, positions: dict[str, int]) -> bool:
    """Whether `id` may be Symbiota's key. GBIF's, or a row's number, would find another record."""
    if "id" not in positions or not GBIF_COLUMNS.isdisjoint(positions):
        return False
    named = archive.core.columns[positions["id"]].lower() == "occid"
    return named or archive.is_described or "occurrence_id" in positions


def _offer(images: _Fittings, found: Found, link: str, licence: str) -> None:
    for fit, position in found:
        if position not in images or fit < images[position][0]:
            images[position] = fit, link, licence


def _label_columns(archive: Archive, column: str | None) -> dict[str, int]:
    records, kinds = archive.core, {kind for kind, _ in archive.extensions}
    positions = find_columns(records.columns, COLUMNS)
    source = positions.pop("source", None)
    if source is not None and not positions.keys() & {"file", "associated_media"}:
        positions["file"] = source
    if "id" in positions and not positions.keys() & _KEY_COLUMNS and not kinds & MEDIA:
        positions["file"] = positions["id"]
    if positions.keys() & {"scientific_name", "species", "genus"}:
        positions.pop("label", None)  # In Darwin Core, "class" is Magnoliopsida.
    seen = ", ".join(filter(None, records.columns[:12])) + (", ..." if len(records.columns) > 12 else "")
    if not positions.keys() & _KEY_COLUMNS and not kinds & MEDIA:
        raise InputError(
            f"{records.source} has no column that names the image (it has {seen}); "
            "head one 'file' or 'catalogNumber'"
        )
    if column:
        if not (given := find_columns(records.columns, {column: other_names(column)})):
            raise InputError(f"{records.source} has no column {column!r}; {suggest(column, records.columns)}")
        return {key: at for key, at in positions.items() if key in _Record._fields} | {"label": given[column]}
    if not positions.keys() & NAME_COLUMNS and HISTORY not in kinds:
        raise InputError(
            f"{records.source} has no column of plant names (it has {seen}); "
            "head one 'scientificName' or 'species'"
        )
    return positions


def _numbers(cells: Cells, key: str) -> list[str]:
    # A column of whole numbers with gaps comes out of pandas as 123.0.
    numbers = pc.replace_substring_regex(cells.column(key), r"^(\d+)\.0$", r"\1").to_pylist()
    return [text if not text or text[-1].isdigit() or not is_placeholder(text) else "" for text in numbers]
