"""The files of a Darwin Core Archive, zipped or not, streamed as its meta.xml describes them."""

import codecs
import posixpath
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import IO
from xml.etree.ElementTree import Element, ParseError
from zipfile import ZipFile, is_zipfile

import pyarrow as pa
import pyarrow.compute as pc
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from leafcore.errors import InputError
from leafflow_tasks.labels.columns import COLUMNS
from leafflow_tasks.tables.delimited import MAX_LINE, Block, Report, Row, pack_rows, split_rows
from leafflow_tasks.tables.formats import text_readings
from leafflow_tasks.tables.reading import Records, find_records, reading_errors
from leafflow_tasks.tables.text import as_text
from leafflow_tasks.tables.zips import open_zip

_MAX_META_BYTES = 4 << 20
_MAX_SECTIONS = 64
_MAX_COLUMNS = 4096
_MAX_DEFAULTS = 8192
_MAX_HEADER_LINES = 100


@dataclass(frozen=True)
class Archive:
    """`extensions` come with the last word of their row type. The column "id" joins them to `core`."""

    core: Records
    extensions: list[tuple[str, Records]]
    is_described: bool = False


def is_archive(path: Path) -> bool:
    """Whether it is a folder, a meta.xml, or a zip that is no workbook."""
    if path.is_dir() or path.name == "meta.xml":
        return True
    if path.suffix.lower() in (".xlsx", ".ods") or not is_zipfile(path):
        return path.suffix.lower() == ".zip"
    with reading_errors(path), ZipFile(path) as zipped:
        return "[Content_Types].xml" not in zipped.namelist()


@contextmanager
def open_archive(path: Path, report: Report) -> Iterator[Archive]:
    """Its tables, to be read during the block. `report` hears of each malformed row."""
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

    def rows(self, name: str, encoding: str, separator: str, quote: str, header_lines: int) -> Iterator[Row]:
        with as_text(self.open(name), encoding) as text:
            for _ in range(header_lines):
                text.readline(MAX_LINE)
            yield from split_rows(text, separator, quote, name, start=header_lines + 1)


def _undescribed(files: _Files, report: Report) -> Archive:
    """The standard allows a lone table with a header, which is what GBIF's simple download is."""
    tables = [name for name in files.names if name.lower().endswith((".csv", ".tsv", ".txt"))]
    if len(tables) != 1:
        raise InputError(f"{files.path} has no meta.xml; give a Darwin Core Archive, or one table file")
    ways = text_readings(partial(files.open, tables[0]), tables[0])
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
        return Archive(_records(files, folder, core, report), extensions, is_described=True)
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
    marks = separator + quote
    if len(separator) != 1 or len(quote) > 1 or separator == quote or not re.fullmatch("[\t!-~]+", marks):
        raise ValueError(f"{names[0]} needs one character to separate fields and at most one to enclose them")
    header_lines = int(section.get("ignoreHeaderLines") or 0)
    if not 0 <= header_lines <= _MAX_HEADER_LINES:
        raise ValueError(f"{names[0]} cannot have {header_lines} header lines")

    fields = _fields(section)
    mapped = max((index for _, index, _ in fields if index is not None), default=-1) + 1

    def blocks() -> Iterator[Block]:
        for name in names:
            rows = partial(files.rows, name, encoding, separator, quote)
            # The file may have more columns than meta.xml maps.
            width = max(
                mapped, mode([len(row.cells) for row in islice(rows(0), 20) if any(row.cells)] or [1])
            )
            for block in pack_rows(rows(header_lines), width, width, name, report):
                yield Block(block.lines, [_column(block, index, default) for _, index, default in fields])

    return Records(names[0], [term for term, _, _ in fields], blocks())


def _fields(section: Element) -> list[tuple[str, int | None, str]]:
    """The term, index and default of each field."""
    keys = [("id", key) for key in (*section.findall("{*}id"), *section.findall("{*}coreid"))]
    terms = [(_term(field.get("term", "")), field) for field in section.findall("{*}field")]
    fields = [
        (term, int(index) if (index := field.get("index")) else None, field.get("default", "").strip())
        for term, field in keys + terms
    ]
    if len(fields) > _MAX_COLUMNS or not all(0 <= (index or 0) < _MAX_COLUMNS for _, index, _ in fields):
        raise ValueError(f"fields need indexes from 0 to {_MAX_COLUMNS - 1}")
    # A default is repeated for every record.
    if sum(len(default) for _, _, default in fields) > _MAX_DEFAULTS:
        raise ValueError(f"its defaults are longer than {_MAX_DEFAULTS:,} characters")
    return fields


def _column(block: Block, index: int | None, default: str) -> pa.Array:
    if index is None:
        return pa.repeat(default, len(block.lines))
    column = block.columns[index]
    return pc.if_else(pc.equal(column, ""), default, column) if default else column
