"""What every task does on its worker first. The scheduler imports this file too, so it stays light."""

import ctypes
import hashlib
import os
import pickle
import platform
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

import leafcore
import leafflow_tasks
from leafcore.errors import InputError, LeafflowError
from leafflow_tasks.storage.access import Sources, current_sources, using_sources
from leafflow_tasks.storage.retries import patience
from leafflow_tasks.storage.uris import stored

CANNOT_SEE_WORKSPACE = "cannot see the workspace; use an s3:// or shared path, with the same credentials"
_OTHER_CODE = "runs other leafflow code than this flow; install the same version there, and restart it"
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_THREAD_SETTERS = {"cv2": "setNumThreads", "pyarrow": "set_cpu_count", "torch": "set_num_threads"}
_limited_with = 0


@cache
def code_digest() -> str:
    """Of the source that workers run, as it was when this process first asked."""
    digest = hashlib.sha256()
    for package in (leafcore, leafflow_tasks):
        for file in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(file.read_text(encoding="utf-8").encode())
    return digest.hexdigest()[:16]


def this_worker() -> str:
    from distributed import get_worker

    return f"Dask worker {get_worker().name} at {get_worker().address}"


def inspect_worker(code: str, token: str) -> str | None:
    """What is wrong with this worker, if anything. `token` is a file that the flow has just written."""
    if code != code_digest():
        return _OTHER_CODE
    try:
        stored(token).read()
    except (OSError, LeafflowError) as error:
        return f"{CANNOT_SEE_WORKSPACE} ({error})"
    return None


@dataclass(frozen=True)
class Call:
    """A function and its arguments, pickled so that neither Dask nor a worker with other code looks inside.

    The arguments at `awaited` are results of other tasks, which Dask passes in. `sources` are those of
    the flow that makes the call.
    """

    code: str
    patience: float
    pickled: bytes
    awaited: list[int]
    sources: Sources = field(default_factory=current_sources, kw_only=True)

    def __call__(self, *results: Any) -> Any:
        # Workers may join after the flow's own check.
        if self.code != code_digest():
            raise InputError(f"{this_worker()} {_OTHER_CODE}")
        function, arguments = pickle.loads(self.pickled)
        keep_freed_memory()
        use_one_thread()
        given = dict(zip(self.awaited, results, strict=True))
        with patience(self.patience), using_sources(self.sources):
            return function(*(given.get(at, argument) for at, argument in enumerate(arguments)))


@cache
def keep_freed_memory() -> None:
    """Dask has glibc return memory at once, so that every temporary array costs page faults."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 128 << 20)


def use_one_thread() -> None:
    """Dask runs a task per core already. Libraries are looked for again whenever more have been imported."""
    global _limited_with
    if _limited_with != len(sys.modules):
        threadpool_limits(1)
        os.environ["OMP_NUM_THREADS"] = "1"
        for module, setter in _THREAD_SETTERS.items():
            # Another task may be half-way through importing it.
            getattr(sys.modules.get(module), setter, int)(1)
        _limited_with = len(sys.modules)
