"""A local disk as a Location."""

import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from operator import attrgetter
from pathlib import Path
from shutil import rmtree
from typing import BinaryIO

from leafflow_tasks.storage.location import Entry, Location

# At the top of a disk, and often closed to users.
_SYSTEM_FOLDER = re.compile(r"[.$@#]|lost\+found$|System Volume Information$")


class LocalPath(Location):
    def read_stamped(self) -> tuple[bytes, str]:
        with open(self.uri, "rb") as stream:
            # Taken first, so that a file that is still being written looks changed next time.
            stamp = _entry(self.name, os.fstat(stream.fileno())).stamp
            return stream.read(), stamp

    def fetch(self, spare: Path) -> Path:
        return Path(self.uri)

    def read_parts[Result](self, read: Callable[[BinaryIO], Result]) -> Result:
        with open(self.uri, "rb") as stream:
            return read(stream)

    def write(self, content: bytes) -> None:
        with self.writing() as stream:
            stream.write(content)

    def create(self, content: bytes) -> bool:
        try:
            with self._staged(os.link) as stream:
                stream.write(content)
        except FileExistsError:
            return False
        return True

    def writing(self) -> AbstractContextManager[BinaryIO]:
        return self._staged(os.replace)

    @contextmanager
    def _staged(self, publish: Callable[[Path, str], None]) -> Iterator[BinaryIO]:
        staged = Path(self.parent.uri, f".{uuid.uuid4().hex}.part")
        staged.parent.mkdir(parents=True, exist_ok=True)
        try:
            with staged.open("wb") as stream:
                yield stream
            with staged.open("ab") as stream:
                os.fsync(stream.fileno())
            publish(staged, self.uri)
        except OSError as error:
            error.filename = self.uri if error.filename in (None, str(staged)) else error.filename
            raise
        finally:
            staged.unlink(missing_ok=True)

    def exists(self) -> bool:
        return os.path.exists(self.uri)

    def entry(self) -> Entry | None:
        return _entry(self.name, os.stat(self.uri)) if os.path.isfile(self.uri) else None

    def children(self) -> list[str]:
        return os.listdir(self.uri) if os.path.isdir(self.uri) else []

    def walk(self) -> Iterator[Entry]:
        folders: list[tuple[str, frozenset[str]]] = [("", frozenset())]
        while folders:
            prefix, above = folders.pop()
            real = os.path.realpath(f"{self.uri}/{prefix}")
            if real in above:
                continue
            try:
                items = sorted(os.scandir(real), key=attrgetter("name"))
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
                    elif item.is_file():
                        yield _entry(path, item.stat())
                    elif item.is_dir() and (os.access(item, os.R_OK) or not _SYSTEM_FOLDER.match(item.name)):
                        folders.append((f"{path}/", above | {real}))

    def remove(self) -> None:
        if os.path.isdir(self.uri):
            rmtree(self.uri, ignore_errors=True)
        else:
            Path(self.uri).unlink(missing_ok=True)

    def as_local(self) -> AbstractContextManager[Path]:
        os.stat(self.uri)
        return nullcontext(Path(self.uri))


def _entry(path: str, status: os.stat_result) -> Entry:
    # Copying and renaming keep a file's modification time, so that alone cannot tell two files apart.
    stamp = f"{status.st_mtime_ns}-{status.st_ctime_ns}-{status.st_ino}"
    return Entry(path, status.st_size, stamp, status.st_mtime)
