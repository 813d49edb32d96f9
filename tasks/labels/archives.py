"""The files of a Darwin Core Archive, zipped or not, streamed as its meta.xml describes them."""

import codecs
import io
import posixpath
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, dropwhile, islice
from pathlib import Path
from statistics import mode
from typing import IO
from xml.etree.ElementTree import Element, ParseError
from zipfile import ZipFile, is_zipfile

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from leafcore.errors import InputError
from tasks.delimited import Row, split_rows
from tasks.labels.columns import COLUMNS
from tasks.table_formats import SEPARATORS
from tasks.tables import Records, Report, even_rows, find_records, reading_errors
from tasks.zips import open_zip

_MAX_META_BYTES = 4 << 20
_MAX_SECTIONS = 64
_MAX_COLUMNS = 4096


@dataclass(frozen=True)
class Archive:
    """`extensions` are keyed by the last word of their row type. The column "id" joins them to `core`."""

    core: Records
    extensions: list[tuple[str, Records]]


def is_archive(path: Path) -> bool:
    if path.is_dir() or path.name == "meta.xml":
        return True
    if path.suffix.lower() in (".xlsx", ".ods") or not is_zipfile(path):
        return path.suffix.lower() == ".zip"
    with reading_errors(path), ZipFile(path) as zipped:
        return "[Content_Types].xml" not in zipped.namelist()


@contextmanager
def open_archive(path: Path, report: Report) -> Iterator[Archive]:
    with reading_errors(path), ExitStack() as stack:
        files = _Files(path.parent if path.name == "meta.xml" else path, stack)
        metas = sorted((name for name in files.names if posixpath.basename(name) == "meta.xml"), key=len)
        yield _described(files, metas[0], report) if metas else _undescribed(files, report)


class _Files:
    """The regular files inside a zip or folder. Nothing else can be opened through it."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.path, self._stack = path, stack
        self._zip = None if path.is_dir() else stack.enter_context(open_zip(path))
        if self._zip:
            names = [name for name in self._zip.namelist() if not name.endswith("/")]
        else:
            root = path.resolve()
            inside = (file for file in root.rglob("*") if file.resolve().is_relative_to(root))
            names = [file.relative_to(root).as_posix() for file in inside if file.is_file()]
        self.names = {name for name in names if not re.search(r"(?:^|/)(?:__MACOSX|\.)", name)}

    def open(self, name: str) -> IO[bytes]:
        if name not in self.names:
            raise InputError(f"{self.path.name}: meta.xml names {name!r}, which is not inside the archive")
        return self._stack.enter_context(self._zip.open(name) if self._zip else (self.path / name).open("rb"))

    def rows(self, name: str, encoding: str, separator: str, quote: str) -> Iterator[Row]:
        # A stray byte in one locality should not cost the archive.
        with io.TextIOWrapper(self.open(name), encoding, errors="replace") as text:
            yield from split_rows(text, separator, quote, name)


def _undescribed(files: _Files, report: Report) -> Archive:
    """The standard allows a lone UTF-8 table with a header, which is what GBIF's simple download is."""
    tables = [name for name in files.names if name.lower().endswith((".csv", ".tsv", ".txt"))]
    if len(tables) != 1:
        raise InputError(f"{files.path} has no meta.xml; give a Darwin Core Archive, or one table file")
    ways = [
        partial(files.rows, tables[0], "utf-8-sig", separator, "" if separator == "\t" else '"')
        for separator in SEPARATORS
    ]
    return Archive(find_records(tables[0], ways, COLUMNS, report), [])


def _described(files: _Files, meta: str, report: Report) -> Archive:
    content = files.open(meta).read(_MAX_META_BYTES + 1)
    try:
        if len(content) > _MAX_META_BYTES:
            raise ValueError(f"it is larger than {_MAX_META_BYTES:,} bytes")
        root = fromstring(content)
        core = root.find("{*}core")
        if core is None:
            raise ValueError("it has no <core>")
        if len(root) > _MAX_SECTIONS:
            raise ValueError(f"it has more than {_MAX_SECTIONS} sections")
        folder = posixpath.dirname(meta)
        extensions = [
            (_term(section.get("rowType", "")), _records(files, folder, section, report))
            for section in root.findall("{*}extension")
        ]
        if _term(core.get("rowType", "")) == "Event":
            raise ValueError("its core holds events; export the occurrences instead")
        return Archive(_records(files, folder, core, report), extensions)
    except DefusedXmlException as error:
        raise InputError(f"{files.path.name}: meta.xml declares XML entities, which are refused") from error
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{files.path.name}: meta.xml cannot be used: {error}") from error


def _term(uri: str) -> str:
    return re.split("[/#]", uri)[-1]


def _records(files: _Files, folder: str, section: Element, report: Report) -> Records:
    locations = [(location.text or "").strip() for location in section.findall("{*}files/{*}location")]
    if not locations:
        raise ValueError("a file has no <location>")
    names = list(dict.fromkeys(posixpath.normpath(posixpath.join(folder, place)) for place in locations))
    encoding = codecs.lookup(section.get("encoding") or "utf-8").name
    "".encode(encoding)  # Refuses codecs that are not for text, such as zlib.
    separator = section.get("fieldsTerminatedBy", ",").replace("\\t", "\t")
    quote = section.get("fieldsEnclosedBy", "" if separator == "\t" else '"')
    if len(separator) != 1 or len(quote) > 1 or separator in (quote, " ", "\n", "\r"):
        raise ValueError(f"{names[0]} needs one character to separate fields and at most one to enclose them")
    header_lines = int(section.get("ignoreHeaderLines") or 0)

    keys = [*section.findall("{*}id"), *section.findall("{*}coreid")]
    fields = [("id", key) for key in keys] + [
        (_term(field.get("term", "")), field) for field in section.findall("{*}field")
    ]
    indexed = [(term, int(field.attrib["index"]), field) for term, field in fields if field.get("index")]
    if not indexed or not all(0 <= index < _MAX_COLUMNS for _, index, _ in indexed):
        raise ValueError(f"the fields of {names[0]} need indexes from 0 to {_MAX_COLUMNS - 1}")
    width = max(index for _, index, _ in indexed) + 1
    columns = [""] * width
    copies: list[tuple[int, str]] = []  # Per further column: the index it repeats or -1, and its default.
    defaults = []
    for term, field in fields:
        index, default = int(field.get("index") or -1), field.get("default", "")
        if index < 0 or columns[index]:
            columns.append(term)
            copies.append((index, default))
        else:
            columns[index] = term
            defaults += [(index, default)] * bool(default)

    def rows() -> Iterator[tuple[int, list[str]]]:
        for name in names:
            split = files.rows(name, "utf-8-sig" if encoding == "utf-8" else encoding, separator, quote)
            for line, cells in _body(split, header_lines, width, name, report):
                for index, default in defaults:
                    cells[index] = cells[index] or default
                if copies:
                    cells += [(cells[index] if index >= 0 else "") or default for index, default in copies]
                yield line, cells

    return Records(names[0], columns, rows())


def _body(
    rows: Iterator[Row], header_lines: int, width: int, name: str, report: Report
) -> Iterator[tuple[int, list[str]]]:
    """The rows below the header, cut to the `width` that meta.xml maps. The file may have more columns."""
    first = list(islice(rows, 20))
    actual = max(width, mode([len(cells) for _, cells in first if cells and any(cells)] or [0]))
    below = dropwhile(lambda row: row[0] <= header_lines, chain(first, rows))
    for line, cells in even_rows(below, actual, actual, name, report):
        del cells[width:]
        yield line, cells
