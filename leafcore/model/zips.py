"""A model version's files as one zip."""

import io
import posixpath
import zipfile
import zlib
from collections.abc import Callable, Mapping

from leafcore.errors import ModelError

# Weights hardly compress, so a zip that grows more than this is no model.
_MOST_GROWTH, _ALWAYS_ALLOWED_BYTES = 20, 100_000_000
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError


def zipped(files: Mapping[str, bytes]) -> bytes:
    """The same files always give the same bytes."""
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name in sorted(files):
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16
            archive.writestr(member, files[name], zipfile.ZIP_DEFLATED, compresslevel=1)
    return stream.getvalue()


def zip_reader(content: bytes, uri: str, beside: str) -> Callable[[str], bytes]:
    """Reads by name the files that lie `beside` that one, which a file manager may have put in a folder.

    >>> zip_reader(zipped({"leaf/a": b"1", "leaf/b": b"2"}), "leaf.zip", beside="a")("b")
    b'2'
    """
    advice = "copy it again, or make it with `leafflow models export`"
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
    except _DAMAGE:
        raise ModelError(f"{uri} is not a model: it is no zip, or it is cut short; {advice}") from None
    size = sum(member.file_size for member in archive.infolist())
    if size > max(_ALWAYS_ALLOWED_BYTES, _MOST_GROWTH * len(content)):
        raise ModelError(f"{uri} is not a model: it would unpack to {size:,} bytes; {advice}")
    folders = [folder for folder, name in map(posixpath.split, archive.namelist()) if name == beside]
    if len(folders) != 1:
        raise ModelError(f"{uri} holds {len(folders) or 'no'} models; {advice}")

    def read(name: str) -> bytes:
        try:
            return archive.read(posixpath.join(folders[0], name))
        except KeyError:
            raise FileNotFoundError(name) from None
        except _DAMAGE:
            raise ModelError(f"{uri} is refused: {name} is damaged or encrypted; {advice}") from None

    return read
