"""Reads images ahead of the code that works on them."""

import os
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from leafcore.errors import OutOfMemoryError, ServiceError
from leafcore.images.files import MAX_BYTES
from leafflow_tasks.storage.retries import patient_threads
from leafflow_tasks.storage.uris import stored
from leafflow_tasks.store.features import content_key

_S3_READERS = 16
_DISK_READERS = 2
_FILES_AHEAD = 32
_BYTES_HELD = 300_000_000
_DISK_SECONDS = 600


@dataclass(frozen=True)
class Content:
    image: bytes
    mask: bytes | None
    sha256: str
    key: str
    stamp: str


@dataclass(frozen=True)
class Unread:
    """`lasting` is False if the same file may be readable next time."""

    reason: str
    missing: bool = False
    lasting: bool = False


def read_ahead(rows: Sequence[Mapping[str, Any]]) -> Iterator[Content | Unread]:
    """The content of each row of a listing, in order. Storage that is not answering raises ServiceError."""
    in_s3 = any(row["source"].startswith("s3://") for row in rows)
    pool = patient_threads(_S3_READERS if in_s3 else _DISK_READERS)
    ahead: deque[tuple[Future[Content | Unread], Mapping[str, Any]]] = deque()
    held = 0

    def oldest() -> Content | Unread:
        nonlocal held
        reading, row = ahead.popleft()
        held -= row["size"]
        try:
            # S3 requests have a time limit of their own. A read from a lost network disk has none.
            return reading.result(None if in_s3 else _DISK_SECONDS)
        except TimeoutError:
            raise ServiceError(f"reading {row['source']} hangs; check its storage, then run again") from None

    try:
        for row in rows:
            while ahead and (len(ahead) >= _FILES_AHEAD or held + row["size"] > _BYTES_HELD):
                yield oldest()
            ahead.append((pool.submit(_read, row), row))
            held += row["size"]
        while ahead:
            yield oldest()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _read(row: Mapping[str, Any]) -> Content | Unread:
    if row["size"] > MAX_BYTES:
        return Unread(f"the file has {row['size']:,} bytes; the limit is {MAX_BYTES:,}", lasting=True)
    reading = row["source"]
    try:
        image, stamp = stored(reading).read_stamped()
        mask = stored(reading := row["mask"]).read() if row["mask"] else None
    except MemoryError:
        return Unread(str(OutOfMemoryError()))
    except OSError as error:
        if not isinstance(error, FileNotFoundError | PermissionError) and not stored(reading).parent.exists():
            raise ServiceError(f"{reading}: {error.strerror}; check its storage, then run again") from error
        if reading != row["source"]:
            return Unread(f"its mask {reading} cannot be read: {error.strerror}")
        # A link that leads nowhere is still there, unlike an object that was deleted after the listing.
        missing = isinstance(error, FileNotFoundError) and not os.path.islink(reading)
        return Unread(f"the file cannot be read: {error.strerror}", missing)
    return Content(image, mask, *content_key(image, mask), stamp)
