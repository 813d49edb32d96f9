"""What makes a change on a local disk outlast a power cut, and exclusive where there are no hard links."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LOCK = ".leafflow.lock"
# Each kind of disk has its own way of saying that it has no hard links.
_NO_LINKS = {errno.EPERM, errno.EACCES, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.EINVAL}


def sync_file(file: Path) -> None:
    # Windows syncs only what is open for writing.
    with file.open("r+b") as stream:
        os.fsync(stream.fileno())


def sync_folder(folder: Path) -> None:
    """A name that was added, replaced or removed is on the disk only once its folder is."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except PermissionError:
        return  # Windows opens no folder, and nobody may open a drop box.
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some network disks have nothing to sync.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    missing = [path for path in (folder, *folder.parents) if not path.is_dir()]
    folder.mkdir(parents=True, exist_ok=True)
    for made in missing:
        sync_folder(made.parent)


def spare_name(folder: Path) -> Path:
    """Hidden from listings of images, and known to `leafflow compact` if it is left behind."""
    return folder / f".{uuid.uuid4().hex}.part"


def takes_lock(folder: Path) -> bool:
    """Whether writers there take turns. Once one has had to, all do: another machine may see hard links."""
    if (folder / LOCK).exists():
        return True
    original, link = spare_name(folder), spare_name(folder)
    original.touch()
    try:
        link.hardlink_to(original)
    except OSError as error:
        if error.errno in _NO_LINKS:
            return True
        raise
    finally:
        link.unlink(missing_ok=True)
        original.unlink(missing_ok=True)
    return False


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system holds this lock, so it ends with its process. The file stays."""
    from filelock import FileLock

    with FileLock(folder / LOCK, preserve_lock_file=True):
        yield


def publish_once(staged: Path, file: Path) -> None:
    """Give a finished file its name in the same folder, or raise FileExistsError."""
    if not takes_lock(file.parent):
        file.hardlink_to(staged)
        return
    with locked(file.parent):
        if file.exists():
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(file))
        staged.replace(file)
