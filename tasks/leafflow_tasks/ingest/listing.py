"""Lists the images of a source, and pairs them with a user's masks. Sources are only ever read."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import batched, islice

import numpy as np
import pyarrow as pa

from leafcore.errors import InputError
from leafcore.images.decoding import SUFFIXES
from leafflow_tasks.storage.location import Entry, Location
from leafflow_tasks.storage.on_disk import DiskDict, DiskGroups, DiskList
from leafflow_tasks.storage.spool import Rows, Spool
from leafflow_tasks.storage.uris import UNNAMEABLE, locate, printable, stored
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.schemas import LISTED, LISTING
from leafflow_tasks.store.workspace import MARKER

_HIDDEN = re.compile(r"(?:^|/)(?:\.|__MACOSX/|@eaDir/|\$RECYCLE\.BIN/)")
_MASK_ENDING = re.compile(r"[_.-]mask$")
_CHUNK = 20_000


@dataclass
class Listing[Images: Rows]:
    """`unnameable` holds images whose names are not valid UTF-8, which no table can store."""

    images: Images
    skipped: int = 0
    unnameable: list[str] = field(default_factory=list)


def list_images(source: Location, masks: Location | None = None) -> Listing[Spool]:
    """A LISTED row for every image below `source`, but none inside a workspace or the folder of masks.

    A source that is missing or holds no image is an InputError, so that it never looks like a removal.
    """
    listing, workspaces, others = Listing(Spool(LISTED)), [], DiskList[str]()
    of_masks = masks.uri.removeprefix(f"{source.uri}/") + "/" if masks else "\0"

    def images() -> Iterator[Entry]:
        for entry in _walk(source):
            if entry.path.endswith(MARKER):
                workspaces.append(entry.path.removesuffix(MARKER))
            if not _is_image(entry.path) or entry.path.startswith(of_masks):
                others.append(printable(posixpath.dirname(entry.path)) + "/")
            elif printable(entry.path) == entry.path:
                yield entry
            else:
                listing.unnameable.append(printable(f"{source}/{entry.path}"))

    index, root = MaskIndex(masks), source.uri.rstrip("/")
    for chunk in batched(images(), _CHUNK, strict=False):
        rows = as_listing(chunk, [f"{root}/{entry.path}" for entry in chunk], index)
        listing.images.append(rows.append_column("row", pa.array(len(listing.images) + np.arange(len(rows)))))
    if "" in workspaces:
        raise InputError(f"{source} is a workspace; keep the workspace in another folder than the images")
    inside = tuple(map(printable, workspaces))
    if inside:
        listing.images = Spool(LISTED, (_outside(part, inside) for part in listing.images.parts()))
    listing.skipped = sum(not folder.startswith(inside) for folder in others)
    if listing.unnameable and not len(listing.images):
        raise InputError(f"{listing.unnameable[0]}: {UNNAMEABLE}")
    if not len(listing.images):
        raise InputError(
            f"{source} holds no images ({listing.skipped} other files), and nothing was changed; "
            "check the path, and that its storage is mounted"
        )
    return listing


def _outside(images: pa.Table, folders: tuple[str, ...]) -> pa.Table:
    return images.filter([not path.startswith(folders) for path in images["path"].to_pylist()])


def list_collection(collection: Collection) -> Listing[Spool]:
    return list_images(stored(collection.source), stored(collection.masks) if collection.masks else None)


def list_sources(sources: Sequence[str], masks: str | None) -> Listing[pa.Table]:
    """A user's files and folders, in that order. Each image has its `source` as its `path`."""
    mask_folder = locate(masks) if masks else None
    index, parts, unnameable = MaskIndex(mask_folder), [LISTING.empty_table()], []
    for source in map(locate, sources):
        if entry := source.entry():
            parts.append(as_listing([entry], [source.uri], index))
        else:
            listing = list_images(source, mask_folder)
            parts.append(pa.concat_tables(listing.images.parts(LISTING.names)).sort_by("path"))
            unnameable += listing.unnameable
    images = pa.concat_tables(parts)
    return Listing(images.set_column(0, "path", images["source"]), unnameable=unnameable)


def holds_at_most(sources: Sequence[str], images: int) -> bool:
    """It stops listing as soon as there are more."""

    def found() -> Iterator[Entry]:
        for source in map(locate, sources):
            file = source.entry()
            yield from [file] if file else (entry for entry in _walk(source) if _is_image(entry.path))

    return next(islice(found(), images, None), None) is None


class MaskIndex:
    """Finds an image's mask by its path or, if no other mask shares it, its name. Suffixes do not count."""

    def __init__(self, folder: Location | None) -> None:
        self._by_path = DiskDict[tuple[str, str]]()
        for entry in _walk(folder) if folder else ():
            if _is_image(entry.path) and printable(entry.path) == entry.path:
                self._by_path[_MASK_ENDING.sub("", _stem(entry.path))] = f"{folder}/{entry.path}", entry.stamp
        if folder and not self._by_path:
            raise InputError(f"{folder} holds no masks; check the path given to --masks")
        self._paths_by_name, self._foldered = DiskGroups[str, str](), False
        for path in self._by_path:
            self._paths_by_name.add(posixpath.basename(path), path)
            self._foldered |= "/" in path

    def find(self, path: str) -> tuple[str | None, str | None]:
        if not self._by_path:
            return None, None
        if mask := self._by_path.get(stem := _stem(path)):
            return mask
        # Masks that are sorted into folders belong to those folders only.
        if self._foldered and "/" in stem:
            return None, None
        namesakes = self._paths_by_name.of(posixpath.basename(stem), most=2)
        return self._by_path[namesakes[0]] if len(namesakes) == 1 else (None, None)


def as_listing(entries: Sequence[Entry], sources: Sequence[str], masks: MaskIndex) -> pa.Table:
    paths, sizes, stamps, _ = zip(*entries, strict=True)
    found = zip(*map(masks.find, paths), strict=True)
    return pa.table([list(column) for column in (paths, sources, sizes, stamps, *found)], schema=LISTING)


def _walk(folder: Location) -> Iterator[Entry]:
    try:
        yield from folder.walk()
    except NotADirectoryError:
        raise InputError(f"{folder} is a file; give the folder that holds the images") from None
    except FileNotFoundError as error:
        raise InputError(
            f"{str(error.filename).rstrip('/')}: no such file or folder; check the path"
        ) from None


def _is_image(path: str) -> bool:
    return path[path.rfind(".") :].lower() in SUFFIXES and not _HIDDEN.search(path)


def _stem(path: str) -> str:
    return posixpath.splitext(path)[0].lower()
