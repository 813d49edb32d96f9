"""What the jobs of a training leave for later jobs, and for the next run if this one is killed."""

import io
import pickle
import time
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from functools import lru_cache
from typing import Any, BinaryIO

from pydantic import BaseModel

from leafcore.errors import LeafflowError, ServiceError
from leafflow_tasks.storage.location import Location
from leafflow_tasks.storage.retries import patience
from leafflow_tasks.store.workspace import Workspace

_PREFIX = "training-"
_READ_WHOLE_BYTES = 16_000_000
_BUFFER_BYTES = 64_000
_ABANDONED_SECONDS = 24 * 3600
_ARRAY_PARTS = {"_frombuffer", "_reconstruct", "dtype", "ndarray", "scalar"}


class LostCheckpoint(ServiceError):
    """Another run has tidied it away, or it is damaged."""


@dataclass(frozen=True, eq=False)
class Checkpoint(Mapping[str, Any]):
    """A zip of pickled values, each read when it is asked for. The file is never written again."""

    file: Location
    size: int

    @classmethod
    def write(cls, file: Location, values: Mapping[str, Any]) -> Checkpoint:
        try:
            with file.writing() as stream:
                with zipfile.ZipFile(stream, "w") as archive:
                    for name, value in values.items():
                        with archive.open(name, "w", force_zip64=True) as member:
                            pickle.dump(value, member, pickle.HIGHEST_PROTOCOL)
                size = stream.tell()
        except FileNotFoundError as error:
            raise LostCheckpoint(f"{file.parent} has been removed; run again to make it anew") from error
        return cls(file, size)

    def __getitem__(self, name: str) -> Any:
        return self._using(lambda archive: _DataOnly(io.BytesIO(archive.read(name))).load())

    def __iter__(self) -> Iterator[str]:
        return iter(self._using(zipfile.ZipFile.namelist))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def _using[Result](self, use: Callable[[zipfile.ZipFile], Result]) -> Result:
        def in_parts(stream: BinaryIO) -> Result:
            return use(zipfile.ZipFile(io.BufferedReader(stream, _BUFFER_BYTES)))  # type: ignore[type-var]

        try:
            if self.size > _READ_WHOLE_BYTES:
                return self.file.read_parts(in_parts)
            return use(zipfile.ZipFile(io.BytesIO(_content(self.file))))
        except (FileNotFoundError, zipfile.BadZipFile, pickle.UnpicklingError) as error:
            with suppress(OSError, LeafflowError):
                self.file.remove()
            raise LostCheckpoint(f"{self.file} is gone or damaged; run again to make it anew") from error


@lru_cache(maxsize=6)
def _content(file: Location) -> bytes:
    return file.read()


class _DataOnly(pickle.Unpickler):
    """Builds arrays and leafcore's records, so that writing to a workspace gives no way to run code."""

    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0]
        if package == "numpy" and name in _ARRAY_PARTS:
            return super().find_class(module, name)
        if package == "leafcore" and "." not in name:
            kind = super().find_class(module, name)
            own = isinstance(kind, type) and kind.__module__ == module
            if own and (is_dataclass(kind) or issubclass(kind, BaseModel)):
                return kind
        raise pickle.UnpicklingError(f"{module}.{name} is not data")


def checkpoint_folder(workspace: Workspace, digest: str) -> Location:
    """`digest` stands for all that the training depends on."""
    return workspace.scratch_root / f"{_PREFIX}{digest}"


def checkpoints_in(folder: Location) -> dict[str, Checkpoint]:
    """By their file names."""
    try:
        entries = (entry for entry in folder.walk() if entry.path.endswith(".zip"))
        return {entry.path: Checkpoint(folder / entry.path, entry.size) for entry in entries}
    except FileNotFoundError:
        return {}


def remove_checkpoints(workspace: Workspace, only_abandoned: bool = False) -> None:
    """Those of every training, or of those that have written nothing for a day."""
    cutoff = time.time() - _ABANDONED_SECONDS
    for name in workspace.scratch_root.children():
        if name.startswith(_PREFIX):
            folder = workspace.scratch_root / name
            with suppress(FileNotFoundError):
                if not only_abandoned or all(entry.modified < cutoff for entry in folder.walk()):
                    folder.remove()


def tidy_away(workspace: Workspace, folder: Location) -> None:
    """After a training. What cannot be removed now is left to `leafflow compact`."""
    with suppress(OSError, LeafflowError), patience(0):
        folder.remove()
        remove_checkpoints(workspace, only_abandoned=True)
