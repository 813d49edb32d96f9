"""A list, a dictionary and groups that keep a few megabytes in memory, and the rest in a temporary file.

They are for Python code that looks things up one by one, among as many as a collection has images.
"""

import errno
import pickle
import sqlite3
import sys
import weakref
from collections.abc import ItemsView, Iterable, Iterator, Mapping, Sequence
from operator import eq
from typing import Any

_CACHE_KILOBYTES = 4096
_WRITTEN_AT_ONCE = 2048
_REMEMBERED = 1024


class Database:
    """SQLite without a journal. With no `uri` its file is made only once the cache is full, and unnamed."""

    def __init__(self, uri: str = "") -> None:
        self._connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
        self.close = weakref.finalize(self, self._connection.close)
        self._connection.executescript(
            f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -{_CACHE_KILOBYTES}"
        )
        self.read = self._connection.execute

    def write(self, sql: str, rows: Iterable[Sequence[object]] | None = None) -> None:
        """Run it once, or else for each of the `rows`."""
        try:
            if rows is None:
                self._connection.execute(sql)
            else:
                self._connection.executemany(sql, rows)
            self._connection.commit()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_FULL:
                raise
            raise OSError(errno.ENOSPC, "No space left for temporary files", "TMPDIR") from error


class _Pairs:
    """Rows of a key and a value, which are written many at a time."""

    _TABLE = "CREATE TABLE pairs (key, value)"
    _INSERT = "INSERT INTO pairs VALUES (?, ?)"

    def __init__(self) -> None:
        self._database = Database()
        self._database.write(self._TABLE)
        self._waiting: list[tuple[object, object]] = []
        self._added = 0

    def __bool__(self) -> bool:
        return self._added > 0

    def _add(self, key: object, value: object) -> None:
        self._waiting.append((key, value if type(value) in (str, int) else pickle.dumps(value)))
        self._added += 1
        if len(self._waiting) >= _WRITTEN_AT_ONCE:
            self._flush()

    def _flush(self) -> None:
        self._database.write(self._INSERT, self._waiting)
        self._waiting = []

    def _read(self, sql: str, *parameters: object) -> sqlite3.Cursor:
        if self._waiting:
            self._flush()
        return self._database.read(sql, parameters)


class DiskList[Value](_Pairs):
    """Values by their position.

    >>> names = DiskList(["Acer", ("Salix", 2)])
    >>> len(names), names[1], list(names)
    (2, ('Salix', 2), ['Acer', ('Salix', 2)])
    """

    def __init__(self, values: Iterable[Value] = ()) -> None:
        super().__init__()
        self._recent: dict[int, Value] = {}
        for value in values:
            self.append(value)

    def append(self, value: Value) -> None:
        self._add(None, value)

    def __len__(self) -> int:
        return self._added

    def __iter__(self) -> Iterator[Value]:
        for (value,) in self._read("SELECT value FROM pairs ORDER BY rowid"):
            yield _loaded(value)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, list | DiskList)
            and len(self) == len(other)
            and all(map(eq, self, other, strict=True))
        )

    def __getitem__(self, position: int) -> Value:
        if position not in self._recent:
            if len(self._recent) >= _REMEMBERED:
                self._recent.clear()
            if not (row := self._read("SELECT value FROM pairs WHERE rowid = ?", position + 1).fetchone()):
                raise IndexError(position)
            self._recent[position] = _loaded(row[0])
        return self._recent[position]


class DiskGroups[Key: (str, int), Value](_Pairs):
    """Values by key, in the order of their adding. It is quickest if all are added before any is looked up.

    >>> views = DiskGroups()
    >>> for specimen, view in [("b", 1), ("a", 2), ("b", 0)]:
    ...     views.add(specimen, view)
    >>> views.of("b"), views.of("c"), list(views.by_key())
    ([1, 0], [], [('a', 2), ('b', 1), ('b', 0)])
    """

    def __init__(self) -> None:
        super().__init__()
        self._indexed = 0
        self._recent: dict[Key, list[Value]] = {}

    def add(self, key: Key, value: Value) -> None:
        self._add(key, value)

    def of(self, key: Key, most: int = sys.maxsize) -> Sequence[Value]:
        """With `most`, only the start of a group that may be very large."""
        if not self._added:
            return ()
        if self._indexed != self._added:
            self._index()
        if (values := self._recent.get(key)) is None:
            sql = "SELECT value FROM pairs WHERE key = ? ORDER BY rowid LIMIT ?"
            values = [_loaded(value) for (value,) in self._database.read(sql, (key, most))]
            if len(self._recent) >= _REMEMBERED:
                self._recent.clear()
            if len(values) < min(most, _REMEMBERED):
                self._recent[key] = values
        return values[:most]

    def by_key(self) -> Iterator[tuple[Key, Value]]:
        for key, value in self._read("SELECT key, value FROM pairs ORDER BY key, rowid"):
            yield key, _loaded(value)

    def _index(self) -> None:
        self._flush()
        self._database.write("CREATE INDEX IF NOT EXISTS keys ON pairs (key)")
        self._indexed, self._recent = self._added, {}


class DiskDict[Value](_Pairs, Mapping[str, Value]):
    """Like a `dict`, it keeps the order in which keys were first set.

    >>> names = DiskDict([("b", 1), ("a", None), ("b", 3)])
    >>> len(names), "c" in names, dict(names)
    (2, False, {'b': 3, 'a': None})
    """

    _TABLE = "CREATE TABLE pairs (key UNIQUE, value)"
    _INSERT = "INSERT INTO pairs VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value"

    def __init__(self, items: Iterable[tuple[str, Value]] = ()) -> None:
        super().__init__()
        self.update(items)

    def update(self, items: Iterable[tuple[str, Value]]) -> None:
        for key, value in items:
            self._add(key, value)

    def __setitem__(self, key: str, value: Value) -> None:
        self._add(key, value)

    def __getitem__(self, key: str) -> Value:
        if not self._added or not (
            row := self._read("SELECT value FROM pairs WHERE key = ?", key).fetchone()
        ):
            raise KeyError(key)
        value: Value = _loaded(row[0])
        return value

    def __len__(self) -> int:
        return int(self._read("SELECT count(*) FROM pairs").fetchone()[0])

    def __iter__(self) -> Iterator[str]:
        for (key,) in self._read("SELECT key FROM pairs ORDER BY rowid"):
            yield key

    def __eq__(self, other: object) -> bool:
        # A Mapping's own test would copy both into memory.
        if not isinstance(other, Mapping) or len(self) != len(other):
            return False
        return all(item in ItemsView(other) for item in self.items())


def _loaded(value: Any) -> Any:
    return pickle.loads(value) if type(value) is bytes else value
