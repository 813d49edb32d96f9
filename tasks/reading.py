"""Reads images ahead of the code that works on them."""

import os
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from leafcore.errors import ServiceError
from leafcore.images import MAX_BYTES
from tasks.features import content_key
from tasks.storage import stored

_READERS = 16
_BYTES_AHEAD = 200_000_000


@dataclass(frozen=True)
class Content:
    image: bytes
    mask: bytes | None
    sha256: str
    key: str


@dataclass(frozen=True)
class Unread:
    """`lasting` is False if the same file may be readable next time."""

    reason: str
    missing: bool = False
    lasting: bool = False


def read_ahead(rows: Sequence[Mapping[str, Any]]) -> Iterator[Content | Unread]:
    """The content of each row of a listing, in order. Storage that is not answering raises ServiceError."""
    pool = ThreadPoolExecutor(_READERS if rows and rows[0]["source"].startswith("s3://") else 2)
    ahead: deque[tuple[Future[Content | Unread], int]] = deque()
    try:
        for row in rows:
            while ahead and (
                len(ahead) >= 2 * _READERS or sum(size for _, size in ahead) + row["size"] > _BYTES_AHEAD
            ):
                yield ahead.popleft()[0].result()
            ahead.append((pool.submit(_read, row), row["size"]))
        while ahead:
            yield ahead.popleft()[0].result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _read(row: Mapping[str, Any]) -> Content | Unread:
    if row["size"] > MAX_BYTES:
        return Unread(f"the file has {row['size']:,} bytes; the limit is {MAX_BYTES:,}", lasting=True)
    reading = row["source"]
    try:
        image = stored(reading).read()
        mask = stored(reading := row["mask"]).read() if row["mask"] else None
    except (FileNotFoundError, PermissionError) as error:
        what = "the file" if reading == row["source"] else f"its mask {reading}"
        # A link that leads nowhere is still there, unlike an object that was deleted after the listing.
        missing = (
            isinstance(error, FileNotFoundError) and reading == row["source"] and not os.path.islink(reading)
        )
        return Unread(f"{what} cannot be read: {error.strerror}", missing)
    except OSError as error:
        raise ServiceError(f"{reading} cannot be read: {error.strerror}; check its storage") from error
    return Content(image, mask, *content_key(image, mask))
