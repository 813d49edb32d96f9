"""Files on a local disk or in S3, behind one small interface. Paths are always literal, never patterns."""

import os
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from shutil import rmtree
from typing import BinaryIO, NamedTuple, Self

from leafcore.errors import InputError

# At the top of a disk, and often closed to users.
_SYSTEM_FOLDER = re.compile(r"[.$@#]|lost\+found$|System Volume Information$")


class Entry(NamedTuple):
    """`path` is relative to what was listed. `stamp` changes when the content does: an ETag or a time."""

    path: str
    size: int
    stamp: str
    modified: float


@dataclass(frozen=True)
class Location(ABC):
    """A file or a folder. A missing one raises FileNotFoundError, and a forbidden one PermissionError."""

    uri: str

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self.uri.rstrip('/')}/{name}")

    def __str__(self) -> str:
        return self.uri

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return type(self)(self.uri.rpartition("/")[0] or "/")

    def read(self) -> bytes:
        return self.read_stamped()[0]

    @abstractmethod
    def read_stamped(self) -> tuple[bytes, str]:
        """The content with its own `Entry.stamp`, which may be newer than a listing's."""

    @abstractmethod
    def fetch(self, spare: Path) -> Path:
        """The file on this disk: itself, or else a copy made at `spare`."""

    @abstractmethod
    def open(self) -> BinaryIO:
        """For reading parts of a file."""

    @abstractmethod
    def write(self, content: bytes) -> None:
        """Readers see the old content or the new, never a part."""

    @abstractmethod
    def create(self, content: bytes) -> bool:
        """Write only if there is no such file. Of several callers at once, exactly one gets True."""

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def entry(self) -> Entry | None:
        """None unless this is a file."""

    @abstractmethod
    def children(self) -> list[str]:
        """Names of the files and folders directly inside; none if there is no such folder."""

    @abstractmethod
    def walk(self) -> Iterator[Entry]:
        """Every file below."""

    @abstractmethod
    def remove(self) -> None:
        """Remove the file, or the folder with all it holds."""

    @abstractmethod
    def as_local(self) -> AbstractContextManager[Path]:
        """The file or folder on this disk, for readers that need a path."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[BinaryIO]:
        """A stream whose content appears, whole, only if the block ends without an error."""


class LocalPath(Location):
    def read_stamped(self) -> tuple[bytes, str]:
        with self.open() as stream:
            # Taken first, so that a file that is still being written looks changed next time.
            stamp = _entry(self.name, os.fstat(stream.fileno())).stamp
            return stream.read(), stamp

    def fetch(self, spare: Path) -> Path:
        return Path(self.uri)

    def open(self) -> BinaryIO:
        return Path(self.uri).open("rb")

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
    return Entry(path, status.st_size, str(status.st_mtime_ns), status.st_mtime)


def locate(uri: str | os.PathLike[str]) -> Location:
    """A local path, made absolute, or an `s3://` URL."""
    text = os.fspath(uri)
    if not text:
        raise InputError("a path is empty; give a local path or an s3:// URL")
    scheme, separator, rest = text.partition("://")
    if not separator or scheme == "file":
        return LocalPath(os.path.realpath(os.path.expanduser(rest if separator else text)))
    if scheme.lower() != "s3":
        raise InputError(f"{scheme}:// is not supported; give a local path or an s3:// URL")
    if not re.fullmatch(r"[\w.-]+", rest.partition("/")[0]):
        raise InputError(
            "an S3 URL is s3://BUCKET/PREFIX; keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
    from tasks.s3 import S3Path

    return S3Path(f"s3://{rest.rstrip('/')}")


def as_cause(error: Exception) -> str:
    """A storage client's message on one line, without colours or the password of a URL."""
    return " ".join(re.sub(r"\x1b\[[\d;]*m|(?<=://)[^/\s]*@", "", str(error)).split())[:300]


def check_readable(*uris: str) -> None:
    """Raise InputError for the first that is neither a file nor a folder."""
    for location in map(locate, uris):
        if not location.exists():
            raise InputError(f"{location}: no such file or folder; check the path")


def stored(uri: str) -> Location:
    """A URI that `locate` or a listing gave earlier, taken exactly as it is."""
    if not uri.startswith("s3://"):
        return LocalPath(uri)
    from tasks.s3 import S3Path

    return S3Path(uri)
