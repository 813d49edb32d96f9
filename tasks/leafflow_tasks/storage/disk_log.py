"""Keeps a Delta log on a local disk whole through power cuts, with or without hard links."""

import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import copyfile

import pyarrow as pa
import pyarrow.parquet as pq

from leafflow_tasks.storage.disk import LOCK, locked, sync_file, sync_folder, takes_lock
from leafflow_tasks.storage.local import LocalPath

LOG, HINT = "_delta_log", "_last_checkpoint"
# While a writer has its turn, this holds the last version that is certainly on the disk.
_UNDO = ".leafflow.undo"
_NUMBERED = re.compile(r"\d{20}\.(json|checkpoint\.parquet)")
# Delta then renames where it would link. It also overwrites, and syncs nothing.
_WITHOUT_LINKS = {"allow_unsafe_rename": "true"}

type Options = dict[str, str]


@contextmanager
def reading(table: Path) -> Iterator[Options]:
    """Gives Delta's options. A reader waits for a writer's turn to end, since that may yet be undone."""
    if os.access(table / LOCK, os.W_OK):
        with _turn(table):
            yield _WITHOUT_LINKS
    else:
        yield {}


@contextmanager
def writing(table: Path) -> Iterator[Options]:
    """Gives Delta's options. All that it writes in the block is on the disk when the block ends."""
    if not table.is_dir():
        yield {}
    elif not takes_lock(table):
        with _synced(table):
            yield {}
    else:
        undo = LocalPath((table / _UNDO).as_posix())
        with _turn(table):
            undo.write(b"%d" % max(map(_version, _numbered(table)), default=-1))
            with _synced(table):
                yield _WITHOUT_LINKS
            undo.remove()


def drop_torn_end(table: Path) -> None:
    """Set aside checkpoints and last commits that are incomplete. A power cut damages no others."""
    if not _torn(table):
        return
    # Two at once could each remove the commit that the other has made since.
    with locked(table / LOG):
        torn = _torn(table)
        for file in torn:
            copyfile(file, file.with_name(f".{file.name}.torn"))
        _drop(table, torn)
    for file in torn:
        logging.getLogger(__name__).warning("%s was cut short, as by a power cut, and is left out", file)


@contextmanager
def _turn(table: Path) -> Iterator[None]:
    """Whatever an earlier turn left unfinished was never reported, and may be torn anywhere."""
    with locked(table):
        if (undo := table / _UNDO).exists():
            last = int(undo.read_bytes())
            _drop(table, [file for file in _numbered(table) if _version(file) > last])
            undo.unlink()
            sync_folder(table)
        yield


@contextmanager
def _synced(table: Path) -> Iterator[None]:
    before = {folder: _names(folder) for folder in (table, table / LOG)}
    yield
    for folder, names in before.items():
        for name in _names(folder) - (names - {HINT}):
            if name.endswith((".json", ".parquet", HINT)):
                # Another writer's file may have gone again, or be closed to us.
                with suppress(FileNotFoundError, PermissionError):
                    sync_file(folder / name)
        if folder.is_dir():
            sync_folder(folder)


def _torn(table: Path) -> list[Path]:
    files = _numbered(table)
    commits = [file for file in files if file.suffix == ".json"]
    checkpoints = {_version(file): file for file in files if file.suffix == ".parquet"}
    torn = [file for file in checkpoints.values() if not _is_whole(file)]
    while commits and not _is_whole(commits[-1]):
        # A whole checkpoint holds all that its commit did.
        if _version(commits[-1]) in checkpoints and checkpoints[_version(commits[-1])] not in torn:
            break
        torn.append(commits.pop())
    # A long log with no whole commit must not pass for an empty table.
    return torn if commits or max(map(_version, torn), default=0) == 0 else []


def _is_whole(file: Path) -> bool:
    try:
        if file.suffix == ".parquet":
            return pq.read_table(file).num_rows > 0  # type: ignore[no-any-return]
        actions = [json.loads(line) for line in file.read_bytes().splitlines()]
    except FileNotFoundError:
        return True  # Another process has just dealt with it.
    except (ValueError, pa.ArrowException, OSError) as error:
        # Arrow reports damage as an OSError with no number. One with a number says nothing about the file.
        if getattr(error, "errno", None):
            raise
        return False
    return any("metaData" in action for action in actions) if _version(file) == 0 else bool(actions)


def _drop(table: Path, files: list[Path]) -> None:
    """The newest go first, so that the log has no gap at any moment."""
    if files:
        for file in [table / LOG / HINT, *sorted(files, reverse=True)]:
            file.unlink(missing_ok=True)
        sync_folder(table / LOG)


def _numbered(table: Path) -> list[Path]:
    return [table / LOG / name for name in sorted(_names(table / LOG)) if _NUMBERED.fullmatch(name)]


def _version(file: Path) -> int:
    return int(file.name[:20])


def _names(folder: Path) -> set[str]:
    return set(os.listdir(folder)) if folder.is_dir() else set()
