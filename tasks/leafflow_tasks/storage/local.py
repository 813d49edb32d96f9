"""A local disk as a Location."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import batched
from operator import attrgetter
from pathlib import Path, PurePath
from shutil import rmtree
from typing import BinaryIO, Self

from leafflow_tasks.storage import disk
from leafflow_tasks.storage.location import Entry, Location

# At the top of a disk, and often closed to users.
_SYSTEM_FOLDER = re.compile(r"[.$@#]|lost\+found$|System Volume Information$")
_SORTED_AT_ONCE = 50_000


class LocalPath(Location):
    """`uri` has forward slashes on every system, as in C:/Users/me, so that stored paths split like URLs."""

    def __truediv__(self, name: str) -> Self:
        return type(self)(PurePath(self.uri, name.lstrip("/")).as_posix())

    @property
    def name(self) -> str:
        return PurePath(self.uri).name

    @property
    def parent(self) -> Self:
        return type(self)(PurePath(self.uri).parent.as_posix())

    @property
    def path(self) -> Path:
        return Path(self.uri)

    def read_stamped(self) -> tuple[bytes, str]:
        with open(self.uri, "rb") as stream:
            # Taken first, so that a file that is still being written looks changed next time.
            stamp = _entry(self.name, os.fstat(stream.fileno())).stamp
            return stream.read(), stamp

    def fetch(self, spare: Path) -> Path:
        return self.path

    def read_parts[Result](self, read: Callable[[BinaryIO], Result]) -> Result:
        with open(self.uri, "rb") as stream:
            return read(stream)

    def write(self, content: bytes) -> None:
        with self.writing() as stream:
            stream.write(content)

    def create(self, content: bytes) -> bool:
        try:
            with self._staged(disk.publish_once) as stream:
                stream.write(content)
        except FileExistsError:
            return False
        return True

    def check_writers(self) -> None:
        """A disk has hard links, or else locks."""

    def writing(self) -> AbstractContextManager[BinaryIO]:
        return self._staged(os.replace)

    @contextmanager
    def _staged(self, publish: Callable[[Path, Path], None]) -> Iterator[BinaryIO]:
        folder = self.path.parent
        disk.make_folder(folder)
        staged = disk.spare_name(folder)
        try:
            with staged.open("wb") as stream:
                yield stream
            disk.sync_file(staged)
            publish(staged, self.path)
            disk.sync_folder(folder)
        except OSError as error:
            error.filename = self.uri if error.filename in (None, str(staged)) else error.filename
            raise
        finally:
            staged.unlink(missing_ok=True)

    def exists(self) -> bool:
        return self.path.exists()

    def entry(self) -> Entry | None:
        return _entry(self.name, self.path.stat()) if self.path.is_file() else None

    def children(self) -> list[str]:
        return [name for name in os.listdir(self.uri) if name != disk.LOCK] if self.path.is_dir() else []

    def walk(self) -> Iterator[Entry]:
        folders: list[tuple[str, frozenset[Path]]] = [("", frozenset())]
        while folders:
            prefix, above = folders.pop()
            real = (self.path / prefix).resolve()
            if real in above:
                continue
            try:
                items = _in_order(os.scandir(real))
            except FileNotFoundError:
                # A folder may be deleted meanwhile. If all the others went too, the disk was unmounted.
                if not self.children():
                    raise
                continue
            for item in items:
                path = prefix + item.name
                with suppress(FileNotFoundError):
                    if item.is_symlink() and not os.path.exists(item):
                        # A broken link is listed all the same, and then fails with its reason.
                        yield _entry(path, item.stat(follow_symlinks=False))
                    elif item.is_file() and item.name != disk.LOCK:
                        yield _entry(path, item.stat())
                    elif item.is_dir() and (os.access(item, os.R_OK) or not _SYSTEM_FOLDER.match(item.name)):
                        folders.append((f"{path}/", above | {real}))

    def remove(self) -> None:
        errors: dict[str, BaseException] = {}
        with suppress(FileNotFoundError):
            if self.path.is_dir():
                rmtree(self.path, onexc=lambda _, path, error: errors.setdefault(str(path), error))
            else:
                self.path.unlink()
            disk.sync_folder(self.path.parent)
        for path, error in errors.items():
            if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
                raise OSError(error.errno, error.strerror, path)

    def as_local(self) -> AbstractContextManager[Path]:
        self.path.stat()
        return nullcontext(self.path)


def _in_order(items: Iterator[os.DirEntry[str]]) -> Iterator[os.DirEntry[str]]:
    """By name, but a folder of millions only a part at a time."""
    for some in batched(items, _SORTED_AT_ONCE, strict=False):
        yield from sorted(some, key=attrgetter("name"))


def _entry(path: str, status: os.stat_result) -> Entry:
    # Copying and renaming keep a file's modification time, so that alone cannot tell two files apart.
    stamp = f"{status.st_mtime_ns}-{status.st_ctime_ns}-{status.st_ino}"
    return Entry(path, status.st_size, stamp, status.st_mtime)
