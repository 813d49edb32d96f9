"""A file or folder, behind one small interface. Paths are always literal, never patterns."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

# After its code, an answer from S3 may quote the key and the token.
_UNSHOWN = re.compile(r"\x1b\[[\d;]*m|(?<=://)[^/\s]*@|(?<=</Code>).*", re.S)


class Entry(NamedTuple):
    """`path` is relative to what was listed. `stamp` changes when the content does: an ETag, or times."""

    path: str
    size: int
    stamp: str
    modified: float


@dataclass(frozen=True)
class Location(ABC):
    """A file or a folder. A missing one raises FileNotFoundError, and a forbidden one PermissionError."""

    uri: str

    def __str__(self) -> str:
        return self.uri

    @abstractmethod
    def __truediv__(self, name: str) -> Self: ...

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def parent(self) -> Self: ...

    def read(self) -> bytes:
        return self.read_stamped()[0]

    @abstractmethod
    def read_stamped(self) -> tuple[bytes, str]:
        """The content with its own `Entry.stamp`, which may be newer than a listing's."""

    @abstractmethod
    def fetch(self, spare: Path) -> Path:
        """The file on this disk: itself, or else a copy made at `spare`."""

    @abstractmethod
    def read_parts[Result](self, read: Callable[[BinaryIO], Result]) -> Result:
        """What `read` makes of a stream in which it can seek. It is called again after an outage."""

    @abstractmethod
    def write(self, content: bytes) -> None:
        """Readers see the old content or the new, never a part."""

    @abstractmethod
    def create(self, content: bytes) -> bool:
        """Write only if there is no such file. Of several callers at once, exactly one gets True."""

    @abstractmethod
    def check_writers(self) -> None:
        """Raise InputError if writers in this folder could overwrite what `create` has written."""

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


def as_cause(error: Exception) -> str:
    """A storage client's message on one line, without colours, the password of a URL or S3's own words."""
    return " ".join(_UNSHOWN.sub("", str(error)).split())[:300]
