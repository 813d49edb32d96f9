"""The keys that a feature table holds, in a file that the flow keeps up and its workers look into."""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from leafcore.arrays import Array, Mask
from leafflow_tasks.storage.location import Location
from leafflow_tasks.storage.on_disk import Database

# 128 bits tell keys apart.
_DIGITS = 32


class KnownKeys:
    """Empty, or else those that `share` has put at `shared`. They are then only read."""

    def __init__(self, shared: Location | None = None) -> None:
        folder = tempfile.mkdtemp(prefix="leafflow-")
        remove = weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self._file, self._lock = Path(folder, "keys"), threading.Lock()
        if shared is None:
            self._database = Database(self._file.as_uri())
            self._database.write("CREATE TABLE keys (key PRIMARY KEY) WITHOUT ROWID")
        else:
            # A copy of its own, as a database cannot wait out the loss of a network disk.
            if (fetched := shared.fetch(self._file)) != self._file:
                shutil.copyfile(fetched, self._file)
            self._database = Database(f"{self._file.as_uri()}?immutable=1")
            # An open file outlasts its name, and so a worker that is killed leaves no copy behind.
            remove()

    def __contains__(self, key: object) -> bool:
        if not isinstance(key, str):
            return False
        with self._lock:
            found = self._database.read("SELECT 1 FROM keys WHERE key = ?", (bytes.fromhex(key[:_DIGITS]),))
            return bool(found.fetchall())

    def has(self, keys: Iterable[str | None]) -> Mask:
        return np.array([key in self for key in keys], bool)

    def add(self, keys: Array) -> None:
        """`keys` is a `key_array`."""
        # In order, so that each page of the file is visited once.
        rows = ((bytes.fromhex(key.decode()),) for key in np.sort(keys))
        self._database.write("INSERT OR IGNORE INTO keys VALUES (?)", rows)

    def share(self, location: Location) -> None:
        with self._file.open("rb") as file, location.writing() as stream:
            shutil.copyfileobj(file, stream)
