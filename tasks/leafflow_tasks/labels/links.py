"""The file names that links stand for, and lists of links to download. leafflow follows none."""

import hashlib
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from urllib.parse import parse_qsl, unquote

from leafcore.images.decoding import SUFFIXES
from leafflow_tasks.storage.location import Location
from leafflow_tasks.storage.on_disk import DiskDict, DiskGroups

LINK = re.compile(r"(?:https?|ftp)://", re.IGNORECASE)
MARK = re.compile(r"~([0-9a-f]{12})$")
"""How a file's stem ends if it was saved under the name that `download_names` made up for its link."""

_GENERIC = re.compile(
    r"original|orig|default|native|images?|img|photo|picture|media|file|fileget|download|contents?|data|raw|view"
    r"|full|max|large|medium|small|square|preview|thumb|thumbnail|web|master|index|jpe?g"
)
_SAFE_NAME = re.compile(r"\w[\w .()+,=-]{0,150}")
# Without `globoff` curl would read brackets in a link as a range.
_CURL_OPTIONS = 'globoff\nlocation\nfail\nproto = "=http,https,ftp"\n'


def file_names(link: str) -> Iterator[str]:
    """The paths that a link's image may have been saved under, the likeliest first.

    >>> list(file_names("https://example.org/fileget?type=O&filename=sp12.att.jpg"))[:2]
    ['sp12.att.jpg', 'https://example.org/fileget']
    """
    path, _, query = link.partition("#")[0].partition("?")
    if query:
        yield from (value for _, value in parse_qsl(query) if _has_image_suffix(value))
    yield unquote(path).rstrip("/")
    if query:
        # As wget saves it.
        yield f"{unquote(path).rpartition('/')[2]}?{unquote(query).replace('/', '%2F')}"


def is_generic(stem: str) -> bool:
    """Whether a server gives this name, in lower case, to all its images."""
    return _GENERIC.fullmatch(stem) is not None


def mark_of(link: str) -> str:
    return hashlib.sha256(_escaped(link).encode()).hexdigest()[:12]


def download_names(links: Mapping[str, str | None], is_taken: Callable[[str], bool]) -> DiskDict[str]:
    """A file name for each link, by which an ingest will know it. `links` has the keys of their records.

    >>> dict(download_names({"https://example.org/A1.jpg": "A1"}, lambda name: False))
    {'https://example.org/A1.jpg': 'A1.jpg'}
    >>> dict(download_names({"https://example.org/7/image": "A2"}, lambda name: False))
    {'https://example.org/7/image': 'A2~d5d8de91e5a7.jpg'}
    """
    uses, names = DiskGroups[str, int](), DiskDict[str]()
    for link in filter(None, links):
        uses.add(posixpath.splitext(_own_name(link))[0].lower(), 1)
    for link in filter(None, links):
        stem, suffix = posixpath.splitext(name := _own_name(link))
        telling = _has_image_suffix(name) and _SAFE_NAME.fullmatch(name) and not is_generic(stem.lower())
        if not telling or len(uses.of(stem.lower(), most=2)) > 1 or is_taken(name):
            key = re.sub(r"[^A-Za-z0-9]+", "_", links[link] or "").strip("_")[-60:] or "image"
            name = f"{key}~{mark_of(link)}{suffix if _has_image_suffix(name) else '.jpg'}"
        names[_escaped(link)] = name
    return names


def write_links(names: Mapping[str, str], file: Location) -> None:
    """For `curl --config`."""
    with file.writing() as stream:
        stream.write(_CURL_OPTIONS.encode() if names else b"")
        stream.writelines(f'url = "{link}"\noutput = "{name}"\n'.encode() for link, name in names.items())


def _own_name(link: str) -> str:
    return posixpath.basename(next(file_names(link)))


def _escaped(link: str) -> str:
    """Nothing in it can end a line or a quotation of curl's file."""
    return re.sub(r'[\x00-\x1f"\\]', lambda found: f"%{ord(found[0]):02X}", "%20".join(link.split()))


def _has_image_suffix(name: str) -> bool:
    return posixpath.splitext(name)[1].lower() in SUFFIXES
