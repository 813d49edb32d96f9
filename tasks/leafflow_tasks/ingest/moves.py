"""Knows a collection again, by the content of its images, when it lies in another place."""

import posixpath
from dataclasses import replace

import numpy as np
import pyarrow as pa

from leafcore.errors import InputError, LeafflowError
from leafflow_tasks.extract.reading import Content, read_ahead
from leafflow_tasks.ingest.listing import list_images
from leafflow_tasks.storage.location import Location
from leafflow_tasks.storage.retries import patience
from leafflow_tasks.storage.spool import Spool
from leafflow_tasks.storage.uris import stored
from leafflow_tasks.store.catalogue import lean_snapshot
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.workspace import Workspace

_SAMPLE = 32
_LOOKED_FOR = 11
# A few copies, made while the collection's disk is not mounted, are not the collection.
_LEAST_REMNANT = 0.25


def find_moved(workspace: Workspace, source: Location, known: list[Collection]) -> Collection | None:
    """The collection that has left its place, and whose images make up most of it or of `source`."""
    left = [other for other in known if _has_left(workspace, other, source)]
    if not left:
        return None
    images = list_images(source).images
    shares = [_share_found(workspace, other, images, has_left=True) for other in left]
    return left[np.argmax(shares)] if max(shares) > 0.5 else None


def check_same_images(workspace: Workspace, source: Location, collection: Collection) -> None:
    """A collection may move, but a name that is reused for other images must not drop the old ones."""
    images, has_left = list_images(source).images, _has_left(workspace, collection, source)
    if _share_found(workspace, collection, images, has_left, if_empty=1) <= 0.5:
        raise InputError(
            f"the collection {collection.name!r} holds the images of {collection.source}, and {source} has "
            f"others; give another --collection, or first run `leafflow collections remove {collection.name}`"
        )


def follow(collection: Collection, source: Location, workspace: Workspace) -> Collection:
    """The collection at `source`, with those of its tables and masks that have moved along."""
    if collection.source == source.uri and collection.workspace in (None, workspace.root.uri):
        return collection
    moves = [(collection.source, source.uri), _without_common_end(collection.source, source.uri)]
    if collection.workspace:
        moves.append(_without_common_end(collection.workspace, workspace.root.uri))
    whole_project = collection.workspace not in (None, workspace.root.uri)

    def followed(uri: str) -> str:
        if not whole_project and not uri.startswith(f"{collection.source}/") and stored(uri).exists():
            return uri
        places = (new + uri.removeprefix(old) for old, new in moves if uri.startswith(f"{old}/"))
        return next((place for place in places if stored(place).exists()), uri)

    return replace(
        collection,
        source=source.uri,
        tables=list(map(followed, collection.tables)),
        masks=collection.masks and followed(collection.masks),
    )


def is_missing(workspace: Workspace, collection: Collection) -> bool:
    """Whether most of a sample of its images have left. Storage that does not answer shows nothing."""
    with lean_snapshot(workspace) as current:
        sample = current.query(
            f"SELECT source FROM catalogue WHERE collection = $name ORDER BY hash(path) LIMIT {_LOOKED_FOR}",
            name=collection.name,
        )
    try:
        with patience(0):
            there = [stored(source).entry() is not None for source in sample[0].to_pylist()]
    except OSError, LeafflowError:
        return False
    return 2 * sum(there) < len(there)


def _has_left(workspace: Workspace, collection: Collection, source: Location) -> bool:
    """In a copy of a project's folder, the collection is the copy, although the original is still there."""
    if collection.workspace not in (None, workspace.root.uri):
        before = posixpath.relpath(collection.source, collection.workspace)
        if before == posixpath.relpath(source.uri, workspace.root.uri):
            return True
    return is_missing(workspace, collection)


def _share_found(
    workspace: Workspace, collection: Collection, images: Spool, has_left: bool, if_empty: float = 0
) -> float:
    """How much of the collection is among the `images`. If it has left, being most of them may do.

    Sizes rule out most strangers, and a sample of the rest is read.
    """
    with lean_snapshot(workspace) as current:
        held = "(FROM catalogue WHERE collection = $name AND sha256 NOT NULL)"
        count = current.count(f"FROM {held}", name=collection.name)
        alike = current.spool(
            f"FROM listed SEMI JOIN {held} USING (size) ORDER BY path", listed=images, name=collection.name
        )
        if not len(alike):
            return 0 if count else if_empty
        sample = alike.sample(_SAMPLE)
        hashes = [content.sha256 for content in read_ahead(sample) if isinstance(content, Content)]
        found = current.query(
            f"FROM sampled SEMI JOIN {held} USING (sha256)",
            sampled=pa.table({"sha256": pa.array(hashes, pa.string())}),
            name=collection.name,
        )
    same = len(alike) * len(found) / len(sample)
    return float(same / (min(count, len(images)) if has_left and same >= _LEAST_REMNANT * count else count))


def _without_common_end(old: str, new: str) -> tuple[str, str]:
    """The folder that has moved.

    >>> _without_common_end("/home/project/data/leaves", "/srv/herbarium/data/leaves")
    ('/home/project', '/srv/herbarium')
    """
    while "/" in old and "/" in new and old.rpartition("/")[2] == new.rpartition("/")[2]:
        old, new = old.rpartition("/")[0], new.rpartition("/")[0]
    return old, new
