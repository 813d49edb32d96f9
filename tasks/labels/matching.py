"""Joins the records of a table or a Darwin Core Archive to the images of a source."""

import json
import posixpath
import re
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa

from leafcore.errors import InputError
from leafcore.taxa import is_placeholder
from tasks.labels import extensions
from tasks.labels.archives import Archive, is_archive, open_archive
from tasks.labels.claims import Claims
from tasks.labels.columns import COLUMNS
from tasks.labels.determinations import NAME_COLUMNS, Determination, determine
from tasks.labels.gatherings import gathering
from tasks.labels.image_index import LINK, Fit, Found, ImageIndex
from tasks.tables import find_columns, open_table

_NUMBER_COLUMNS = ("catalog_number", "barcode", "specimen")
_KEY_COLUMNS = ("file", *_NUMBER_COLUMNS, "occurrence_id", "gbif_id", "associated_media")
_NAMING_COLUMNS = (*_KEY_COLUMNS, "id")
# These have a column of their own in LabelMatch.rows, so `extra` leaves them out.
_OWN_COLUMNS = ("file", "scientific_name", "catalog_number", "occurrence_id", "id", "institution", "licence")
_MEDIA_SEPARATOR = re.compile(r"\s*[|;\n]\s*|[,\s]+(?=(?:https?|ftp)://)")
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d+")
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode

_Lookup: TypeAlias = tuple[str, str | None, tuple[tuple[Fit, int], ...]]
"""One of a record's media: its link or "", its licence, and the images that it fits."""
_Fitting: TypeAlias = tuple[Fit, str, str | None]
"""How an image fits a record, by which link, and under which licence."""


@dataclass(frozen=True)
class LabelMatch:
    """The outcome of a join. docs/labels.md describes the columns of `rows`, which has one per image."""

    rows: pa.Table
    images_without_row: list[str]
    rows_without_image: pa.Table
    problems: list[str]
    missing_links: list[str]
    names: frozenset[str]


def match_labels(path: Path, images: Sequence[str], pattern: str | None = None) -> LabelMatch:
    """Label `images`, which are relative paths, from a local table, zipped archive or archive folder.

    The first group of the regular expression `pattern` takes the catalogue number from a file name.
    """
    index = ImageIndex(images, pattern)
    problems: list[str] = []
    if is_archive(path):
        with open_archive(path, problems.append) as archive:
            return _Join(archive, index, problems).run()
    with open_table(path, COLUMNS, problems.append) as records:
        return _Join(Archive(records, []), index, problems).run()


class _Join:
    def __init__(self, archive: Archive, index: ImageIndex, problems: list[str]) -> None:
        self._archive, self._index, self._problems = archive, index, problems
        self._source = archive.core.source
        self._positions = _label_columns(archive)
        own = {self._positions.get(key) for key in _OWN_COLUMNS}
        self._extra_names = ["" if i in own else name for i, name in enumerate(archive.core.columns)]
        self._claims = Claims(index)
        self._missing_links: list[str] = []

    def run(self) -> LabelMatch:
        media: dict[str, tuple[_Lookup, ...]] = {}
        for record_id, links, licence in extensions.media(self._archive):
            media[record_id] = (*media.get(record_id, ()), self._look_up(links, licence))
        history = extensions.redeterminations(self._archive)
        names, lines, keys = set(), array("q"), []
        positions = list(self._positions.items())
        for line, cells in self._archive.core.rows:
            record = {key: text for key, at in positions if cells[at] and (text := cells[at].strip())}
            record_id = record.get("id", "")
            determination = extensions.current(determine(record), history.pop(record_id, None))
            names.add(determination.name)
            key = next(filter(None, map(record.get, _NAMING_COLUMNS)), "")
            if images := self._images_of(line, record, media.pop(record_id, ())):
                self._claims.add(line, key, self._rows(cells, record, determination, images))
            else:
                lines.append(line)
                keys.append(key)
        rows, images_without_row, outbid = self._claims.settle(self._source, self._problems.append)
        for line, key in {(claim["line"], claim["key"]) for claim in outbid}:
            lines.append(line)
            keys.append(key)
        unmatched = pa.table({"line": pa.array(lines, pa.int64()), "key": pa.array(keys, pa.string())})
        links = filter(None, [*self._missing_links, *(claim["link"] for claim in outbid)])
        missing = list(dict.fromkeys("%20".join(link.split()) for link in links))
        named = frozenset(filter(None, names))
        return LabelMatch(rows, images_without_row, unmatched.sort_by("line"), self._problems, missing, named)

    def _look_up(self, references: Sequence[str], licence: str | None) -> _Lookup:
        found = next(filter(None, map(self._index.by_file, references)), ())
        return next(filter(LINK.match, references), ""), licence, tuple(found)

    def _images_of(
        self, line: int, record: Mapping[str, str], media: Sequence[_Lookup]
    ) -> dict[int, _Fitting]:
        """The images that fit a record, by position. Notes the links that no image answers."""
        lookups = list(media)
        if "associated_media" in record and not media:
            references = filter(None, _MEDIA_SEPARATOR.split(record["associated_media"]))
            lookups += [self._look_up([reference], None) for reference in references]
        stated = max(1, len(lookups))
        if "file" in record:
            lookups.append(self._look_up([record["file"]], None))
        by_number = self._by_numbers(line, record)
        images: dict[int, _Fitting] = {}

        def offer(found: Iterable[tuple[Fit, int]], link: str, licence: str | None) -> None:
            for fit, position in found:
                if position not in images or fit < images[position][0]:
                    images[position] = fit, link, licence

        for link, licence, found in lookups:
            if found and self._is_unambiguous(line, found, by_number):
                offer([*found, *self._index.views_of(found[0][1])], link, licence)
        if by_number:
            # An image known only by its number has the licence of the record's images, if they share one.
            licences = {licence for _, licence, _ in media}
            offer(by_number, "", licences.pop() if len(licences) == 1 else None)
        if len(images) < stated:
            self._missing_links += [link for link, _, found in lookups if not found]
        return images

    def _by_numbers(self, line: int, record: Mapping[str, str]) -> Found:
        found: Found = []
        institution = record.get("institution", "")
        for key in _NUMBER_COLUMNS:
            if number := _number(record, key):
                if _ROUNDED.fullmatch(number):
                    self._problems.append(
                        f"{self._source}, line {line}: a spreadsheet has rounded the number {number}; "
                        "format the column as text and export it again"
                    )
                found += self._index.by_number(number, institution)
        if found:
            return found
        others = [record.get("gbif_id", ""), record.get("occurrence_id", "")]
        # Symbiota writes "Accession number: 123; Barcode: 456".
        others += [
            part.rpartition(":")[2] for part in re.split("[;|]", record.get("other_catalog_numbers", ""))
        ]
        return [
            (max(fit, Fit.OTHER_NUMBER), position)
            for number in others
            if number
            for fit, position in self._index.by_number(number.strip(), institution)
        ]

    def _is_unambiguous(self, line: int, found: Sequence[tuple[Fit, int]], by_number: Found) -> bool:
        """One file name in several folders is ambiguous, unless it is also the catalogue number."""
        if len(found) == 1 or {position for _, position in found} <= {position for _, position in by_number}:
            return True
        images = [self._index.images[position] for _, position in found]
        if len({posixpath.dirname(image) for image in images}) == 1:
            return True
        self._problems.append(
            f"{self._source}, line {line}: the file name is ambiguous, as it fits {len(images)} images, "
            f"such as {images[0]} and {images[1]}; give its folder too"
        )
        return False

    def _rows(
        self,
        cells: list[str],
        record: Mapping[str, str],
        determination: Determination,
        images: Mapping[int, _Fitting],
    ) -> Iterator[tuple[int, Fit, str, tuple[object, ...]]]:
        filled = compress(zip(self._extra_names, cells, strict=True), cells)
        extra = _to_json({name: text for name, cell in filled if name and (text := cell.strip())})
        collected = gathering(record.get("collector", ""), record.get("collector_number", ""))
        institution, occurrence = record.get("institution"), record.get("occurrence_id")
        record_id = record.get("id") or record.get("gbif_id")
        number = _number(record, "catalog_number") or _number(record, "barcode")
        for position, (fit, link, licence) in images.items():
            own_number = number or self._index.captured(position)
            specimen = _number(record, "specimen") or own_number
            if specimen and institution:
                specimen = f"{institution}:{specimen}"
            specimen = specimen or occurrence or self._index.specimen_name(position)
            row = (
                *(self._index.images[position], specimen, collected, occurrence, record_id, own_number),
                *(institution, licence or record.get("licence"), extra, *determination),
            )
            yield position, fit, link, row


def _label_columns(archive: Archive) -> dict[str, int]:
    records, kinds = archive.core, {kind for kind, _ in archive.extensions}
    positions = find_columns(records.columns, COLUMNS)
    source = positions.pop("source", None)
    if source is not None and not positions.keys() & {"file", "associated_media"}:
        positions["file"] = source
    if "id" in positions and not positions.keys() & _KEY_COLUMNS and not kinds & extensions.MEDIA:
        positions["file"] = positions["id"]
    if positions.keys() & {"scientific_name", "species", "genus"}:
        positions.pop("label", None)  # In Darwin Core, "class" is Magnoliopsida.
    seen = ", ".join(filter(None, records.columns[:12])) + (", ..." if len(records.columns) > 12 else "")
    if not positions.keys() & _KEY_COLUMNS and not kinds & extensions.MEDIA:
        raise InputError(
            f"{records.source} has no column that names the image (it has {seen}); "
            "head one 'file' or 'catalogNumber'"
        )
    if not positions.keys() & NAME_COLUMNS and extensions.HISTORY not in kinds:
        raise InputError(
            f"{records.source} has no column of plant names (it has {seen}); "
            "head one 'scientificName' or 'species'"
        )
    return positions


def _number(record: Mapping[str, str], key: str) -> str | None:
    number = record.get(key)
    if not number or is_placeholder(number):
        return None
    # A column of whole numbers with gaps comes out of pandas as 123.0.
    return number[:-2] if number.endswith(".0") and number[:-2].isdigit() else number
