"""Keeps a Delta log on a local disk whole through power cuts, with or without hard links."""

import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from leafflow_tasks.storage.disk import LOCK, locked, sync_file, sync_folder, takes_lock
from leafflow_tasks.storage.local import LocalPath

LOG, HINT = "_delta_log", "_last_checkpoint"
# While a writer has its turn, this holds the last version that is certainly on the disk.
_UNDO = ".leafflow.undo"
_TORN, _VOID = ".torn", b'{"commitInfo": {"operation": "REPAIR"}}'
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
        undo = _at(table / _UNDO)
        with _turn(table):
            undo.write(b"%d" % max(map(_version, _numbered(table)), default=-1))
            with _synced(table):
                yield _WITHOUT_LINKS
            undo.remove()


def repair(table: Path) -> None:
    """Void the last commits and checkpoints that are incomplete. A power cut damages no others."""
    if not _torn(table):
        return
    # Two at once could each remove the first commit that the other has made since.
    with locked(table / LOG):
        torn = _torn(table)
        for file in torn:
            logging.getLogger(__name__).warning("%s was cut short, as by a power cut, and is left out", file)
            if file.suffix == ".json":
                _at(file.with_name(f".{file.name}{_TORN}")).write(file.read_bytes())
        # A commit keeps its number, which a reader may have seen. The first cannot do without the schema.
        voided = [file for file in torn if file.suffix == ".json" and _version(file)]
        _drop(table, [file for file in torn if file not in voided])
        for file in voided:
            _at(file).write(_VOID)


def torn_commits(table: Path) -> list[LocalPath]:
    """What is left of the commits that `repair` has voided."""
    repair(table)
    return [_at(table / LOG / name) for name in _names(table / LOG) if name.endswith(_TORN)]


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
    newest_first = _numbered(table)[::-1]
    checkpoints = [file for file in newest_first if file.suffix == ".parquet"]
    torn = list(takewhile(_is_torn, checkpoints))
    # A whole checkpoint holds all that the commits up to it did.
    safe = max(map(_version, checkpoints[len(torn) :]), default=-1)
    commits = [file for file in newest_first if file.suffix == ".json" and _version(file) > safe]
    lost = list(takewhile(_is_torn, commits))
    # A long log with no whole commit must not pass for an empty table.
    return [] if safe < 0 and len(lost) == len(commits) > 1 else torn + lost


def _is_torn(file: Path) -> bool:
    try:
        if file.suffix == ".parquet":
            return pq.read_table(file).num_rows == 0  # type: ignore[no-any-return]
        actions = [json.loads(line) for line in file.read_bytes().splitlines()]
    except FileNotFoundError:
        return False  # Another process has just dealt with it.
    except (ValueError, pa.ArrowException, OSError) as error:
        # Arrow reports damage as an OSError with no number. One with a number says nothing about the file.
        if getattr(error, "errno", None):
            raise
        return True
    return not any(_version(file) or "metaData" in action for action in actions)


def _drop(table: Path, files: list[Path]) -> None:
    """The newest go first, so that the log has no gap at any moment."""
    if files:
        for file in [table / LOG / HINT, *sorted(files, reverse=True)]:
            file.unlink(missing_ok=True)
        sync_folder(table / LOG)


def _numbered(table: Path) -> list[Path]:
    return [table / LOG / name for name in sorted(_names(table / LOG)) if _NUMBERED.fullmatch(name)]


def _at(file: Path) -> LocalPath:
    return LocalPath(file.as_posix())


def _version(file: Path) -> int:
    return int(file.name[:20])


def _names(folder: Path) -> set[str]:
    return set(os.listdir(folder)) if folder.is_dir() else set()
