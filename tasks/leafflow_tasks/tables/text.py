"""Turns the bytes of users' tables and archives into text."""

import codecs
import io
import re
from collections.abc import Callable
from itertools import chain
from typing import IO, TextIO

from charset_normalizer import from_bytes

from leafcore.errors import InputError

UNDECODED = re.compile("[\udc80-\udcff]")
"""What stands in the text for a byte that is not of the encoding, so that its row can be reported."""

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_WEIGHED_BYTES = 8 << 20

type Opener = Callable[[], IO[bytes]]


def encoding_of(opened: Opener, source: str) -> str:
    """For a file that declares none. A long one is judged by its first part that is not plain ASCII.

    >>> encoding_of(lambda: io.BytesIO("Quercus × rosacea".encode("cp1252")), "labels.csv")
    'cp1252'
    """
    with opened() as stream:
        blocks = iter(lambda: b"".join(stream.readlines(_WEIGHED_BYTES)), b"")
        first = next(blocks, b"")
        sample = next((block for block in chain([first], blocks) if not block.isascii()), first)
    if len(sample) >= _WEIGHED_BYTES and sample.endswith(b"\n"):
        sample = sample[: len(sample) // 2 * 2]  # In UTF-16 a line ends in the middle of a character.
    # With a sample of one character it weighs no styles of text, so valid UTF-8 is always read as UTF-8.
    found = from_bytes(sample, steps=1, chunk_size=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    if (best := found.best()) is None:
        raise InputError(f"{source} is not a table of text; save it as CSV UTF-8, .xlsx or Parquet")
    return best.encoding


def as_text(stream: IO[bytes], encoding: str) -> TextIO:
    """With every kind of line ending as a newline, and without a byte order mark."""
    encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    return io.TextIOWrapper(stream, encoding, errors="surrogateescape")
