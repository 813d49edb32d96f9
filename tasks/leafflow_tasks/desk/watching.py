"""Keeps the desk's index in step with a workspace that others write to, and stores the desk's decisions."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.errors import LeafflowError, ServiceError
from leafflow_tasks.desk.background import Chore
from leafflow_tasks.desk.decisions import Decision, heed, rows_of_decision, rows_of_undo
from leafflow_tasks.desk.index import DECISIONS, Index, Row
from leafflow_tasks.store.answers import identifications_table
from leafflow_tasks.store.catalogue import catalogue_table, labels_table
from leafflow_tasks.store.parts import scan_parts
from leafflow_tasks.store.registry import Registry
from leafflow_tasks.store.schemas import LABELS
from leafflow_tasks.store.sheets import readings_table
from leafflow_tasks.store.workspace import Workspace

_QUICK_SECONDS = 5
_LOOK_SECONDS, _IDLE_LOOK_SECONDS, _PAUSE_SECONDS = 2, 300, 10
# During a long ingest, reading the workspace again takes no more than a quarter of the time.
_REST = 3
_FEW_DECISIONS, _FEW_BYTES = 200, 200_000


class StillOpening(ServiceError):
    """The first index is not ready."""


class Watcher:
    """A large index takes a minute to build, so the old one serves meanwhile, and takes in each decision.

    `on_change` is called with each index that may have new images. `fault` is why the last look failed.
    """

    def __init__(
        self, workspace: Workspace, build: Callable[[], Index], on_change: Callable[[Index], None]
    ) -> None:
        self.is_behind = False
        self._workspace, self._build, self._on_change = workspace, build, on_change
        self._labels = labels_table(workspace)
        self._tables = [
            table(workspace) for table in (catalogue_table, identifications_table, readings_table)
        ]
        self._index: Index | None = None
        self._stamp: object = None
        self._unheeded: dict[str, list[pa.Table]] = {}
        self._looked_at = self._built_at = self._build_seconds = 0.0
        self._decided_at: float | None = None
        self._deciding, self._closed = threading.RLock(), threading.Event()
        self._looking = Chore(self._look)
        self._looking.ask()
        threading.Thread(target=self._tick, daemon=True).start()

    @property
    def fault(self) -> str | None:
        return self._looking.fault

    def close(self) -> None:
        self._closed.set()
        self._looking.stop()

    def index(self, fresh: bool = False) -> Index:
        """With `fresh`, a change in the workspace is waited for if reading it is quick."""
        waits = self._index is None or (fresh and self._build_seconds < _QUICK_SECONDS)
        if waits or time.monotonic() - self._looked_at > _LOOK_SECONDS:
            self._looking.ask()
        if waits:
            self._looking.wait(_QUICK_SECONDS)
        if self._index is None:
            raise (
                ServiceError(self.fault) if self.fault else StillOpening("the workspace is still being read")
            )
        return self._index

    def decide(self, decision: Decision) -> int:
        """Returns its `sequence`, once it is in the workspace."""
        return self._store([decision.sha256], lambda index: [rows_of_decision(index, decision)])

    def undo(self, sequence: int, curator: str) -> int:
        rows = self.index().rows("SELECT sha256 FROM decisions WHERE sequence = $sequence", sequence=sequence)
        hashes = [row["sha256"] for row in rows]
        return self._store(hashes, lambda index: list(rows_of_undo(index, sequence, curator)))

    def _store(self, hashes: list[str], steps_for: Callable[[Index], list[list[Row]]]) -> int:
        self.index()
        with self._deciding:
            assert self._index
            index = self._index
            if not self._catch_up(index):
                self._catch_up_on(index, hashes)
            first = max(time.time_ns() // 1000, index.contents.last_sequence + 1)
            rows = [
                row | {"sequence": first + at} for at, step in enumerate(steps_for(index)) for row in step
            ]
            table = pa.Table.from_pylist(rows, LABELS)
            self._workspace.upgrade()
            self._labels.commit([file := self._labels.write_file(table)])
            heed(index, table)
            index.contents.label_files.add(file.name)
            self._decided_at = time.monotonic()
            return first

    def _catch_up(self, index: Index) -> bool:
        """Take in the few decisions that others have stored. False if the labels have changed otherwise."""
        files, heeded = self._labels.files(), index.contents.label_files
        small = {name: size for name, size in files.items() if name not in heeded and size < _FEW_BYTES}
        for name, rows in self._labels.scan(LABELS.names, small):
            decided = rows.filter(pc.field("origin").isin(DECISIONS))
            if len(decided) == len(rows) <= _FEW_DECISIONS:
                heed(index, rows)
                heeded.add(name)
                self._decided_at = time.monotonic()
        return heeded == set(files)

    def _catch_up_on(self, index: Index, hashes: list[str]) -> None:
        """Find the decisions on these images in the files that are too large to take in whole."""
        found = {}
        for name, size in self._labels.files().items():
            if name in self._unheeded:
                found[name] = self._unheeded[name]
            elif name not in index.contents.label_files:
                parts = scan_parts(self._labels, LABELS.names, {name: size})
                found[name] = [rows.filter(pc.field("origin").isin(DECISIONS)) for _, rows in parts]
        self._unheeded = found
        for rows in chain.from_iterable(self._unheeded.values()):
            if len(own := rows.filter(pc.field("sha256").isin([*hashes, ""]))):
                heed(index, own)

    def _tick(self) -> None:
        """An idle desk asks little of the storage, whose requests may cost money."""
        while not self._closed.wait(_PAUSE_SECONDS):
            if self.is_behind or self._decided_at or time.monotonic() - self._looked_at > _IDLE_LOOK_SECONDS:
                self._looking.ask()

    def _look(self) -> None:
        self._looked_at = time.monotonic()
        stamp, now = self._stamp_now(), time.monotonic()
        with self._deciding:
            self.is_behind = not (self._index and self._catch_up(self._index) and stamp == self._stamp)
        rested = self._build_seconds < _QUICK_SECONDS or now - self._built_at > _REST * self._build_seconds
        # Only a whole reading shows what decisions mean for other images' conflicts.
        paused = self._decided_at and now - self._decided_at > max(_PAUSE_SECONDS, self._build_seconds)
        if not rested or not (self.is_behind or paused):
            return
        if paused:
            # Each decision is a file. Whoever may only read the workspace leaves them.
            with suppress(OSError, LeafflowError):
                labels_table(self._workspace).merge_small_files()
        self._decided_at = None
        try:
            index = self._build()
        finally:
            self._built_at, self._build_seconds = time.monotonic(), time.monotonic() - now
        with self._deciding:
            self._catch_up(index)
            self._index, self._stamp, self.is_behind = index, stamp, False
        self._on_change(index)

    def _stamp_now(self) -> object:
        """All that an index depends on, but for the labels."""
        registry, folder = Registry(self._workspace), self._workspace.root / "collections"
        return (
            [set(table.files()) for table in self._tables],
            sorted(folder.walk()) if folder.children() else None,
            [(registry.latest(name), registry.moves(name)) for name in sorted(registry.root.children())],
        )
