"""Zip files that are read in place, never unpacked, and cannot expand without bound."""

import zlib
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from leafcore.errors import InputError

# Real exports shrink 5 to 50 times; deflate can reach 1,000.
MAX_RATIO = 200
ALWAYS_ALLOWED_BYTES = 64 << 20
READ_ERRORS = (OSError, EOFError, BadZipFile, zlib.error)


def open_zip(path: Path) -> ZipFile:
    """Open a zip file after checking the sizes it declares, which `zipfile` never reads beyond."""
    archive = ZipFile(path)
    members = archive.infolist()
    expanded = sum(member.file_size for member in members)
    if any(member.flag_bits & 1 for member in members):
        fault = "is protected by a password"
    elif any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members):
        fault = "uses a compression other than deflate"
    elif expanded > max(ALWAYS_ALLOWED_BYTES, MAX_RATIO * path.stat().st_size):
        fault = f"expands to {expanded:,} bytes, over {MAX_RATIO} times its size"
    else:
        return archive
    archive.close()
    raise InputError(f"{path.name} {fault}; if you trust it, unpack it or save it again")
