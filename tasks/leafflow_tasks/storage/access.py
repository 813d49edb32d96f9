"""How sources in S3 are reached that do not share the workspace's AWS settings. Nothing here is a secret."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType
from typing import NamedTuple

AMAZON = "aws"


class Access(NamedTuple):
    """What is left out comes from the usual AWS settings. The endpoint `AMAZON` is S3 itself."""

    profile: str | None = None
    endpoint: str | None = None
    region: str | None = None
    anonymous: bool = False
    requester_pays: bool = False


type Sources = Mapping[str, Access]
"""By the URL of a bucket or a prefix, with no slash at its end."""

_sources: ContextVar[Sources] = ContextVar("sources", default=MappingProxyType({}))


def use_sources(sources: Sources) -> None:
    """For the rest of this command."""
    _sources.set(sources)


@contextmanager
def using_sources(sources: Sources) -> Iterator[None]:
    token = _sources.set(sources)
    try:
        yield
    finally:
        _sources.reset(token)


def current_sources() -> Sources:
    return dict(_sources.get())


def covers(prefix: str, uri: str) -> bool:
    return f"{uri}/".startswith(f"{prefix}/")


def access_to(uri: str) -> Access:
    """That of the longest prefix.

    >>> with using_sources({"s3://open/scans": Access(anonymous=True)}):
    ...     access_to("s3://open/scans/1.jpg").anonymous, access_to("s3://open/scans-2/1.jpg").anonymous
    (True, False)
    """
    sources = _sources.get()
    longest = max((prefix for prefix in sources if covers(prefix, uri)), key=len, default=None)
    return sources[longest] if longest else Access()
