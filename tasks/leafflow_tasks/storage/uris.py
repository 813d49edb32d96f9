"""From the paths and URLs that users give to Locations."""

import os
import re
from pathlib import Path

from leafcore.errors import InputError
from leafflow_tasks.storage.local import LocalPath
from leafflow_tasks.storage.location import Location

UNNAMEABLE = "its name is not valid UTF-8; rename it"


def locate(uri: str | os.PathLike[str]) -> Location:
    """A local path, made absolute, or an `s3://` URL."""
    text = os.fspath(uri)
    if not text:
        raise InputError("a path is empty; give a local path or an s3:// URL")
    scheme, separator, rest = text.partition("://")
    # One letter is a drive.
    if not separator or len(scheme) == 1:
        return _local(text)
    if scheme == "file":
        return _local(re.sub(r"^/(?=[A-Za-z]:)", "", rest))
    if scheme.lower() != "s3":
        raise InputError(f"{scheme}:// is not supported; give a local path or an s3:// URL")
    if not re.fullmatch(r"[\w.-]+", rest.partition("/")[0]):
        raise InputError(
            "an S3 URL is s3://BUCKET/PREFIX; keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
    from leafflow_tasks.storage.s3 import S3Path

    return S3Path(_nameable(f"s3://{rest.rstrip('/')}"))


def check_readable(*uris: str) -> None:
    """Raise InputError for the first that is neither a file nor a folder."""
    for location in map(locate, uris):
        if not location.exists():
            raise InputError(f"{location}: no such file or folder; check the path")


def stored(uri: str) -> Location:
    """A URI that `locate` or a listing gave earlier, taken exactly as it is."""
    if not uri.startswith("s3://"):
        return LocalPath(uri)
    from leafflow_tasks.storage.s3 import S3Path

    return S3Path(uri)


def printable(path: str) -> str:
    r"""The path, with any bytes spelt out that are not UTF-8. No table can store those.

    >>> print(printable(os.fsdecode(b"caf\xe9.jpg")))
    caf\xe9.jpg
    """
    return path if path.isascii() else path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _local(path: str) -> LocalPath:
    # pathlib's own expanduser refuses a name such as "~scans".
    return LocalPath(_nameable(Path(os.path.expanduser(path)).resolve().as_posix()))


def _nameable(path: str) -> str:
    if printable(path) != path:
        raise InputError(f"{printable(path)}: {UNNAMEABLE}")
    return path
