"""What every task does on its worker first: check the code, and keep to its own thread."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import cv2
from threadpoolctl import threadpool_limits

import leafcore
import tasks
from leafcore.errors import InputError, LeafflowError
from tasks.storage import stored

_OTHER_CODE = "runs other leafflow code than this flow; install the same version there, and restart it"
_limited_with = 0


@cache
def code_digest() -> str:
    """Of the source that workers run, as it was when this process first asked."""
    digest = hashlib.sha256()
    for package in (leafcore, tasks):
        for file in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(file.read_text(encoding="utf-8").encode())
    return digest.hexdigest()[:16]


def inspect_worker(code: str, token: str) -> str | None:
    """What is wrong with this worker, if anything. `token` is a file that the flow has just written."""
    if code != code_digest():
        return _OTHER_CODE
    try:
        stored(token).read()
    except (OSError, LeafflowError) as error:
        return f"cannot see the workspace; use an s3:// or shared path, and give it the same credentials ({error})"
    return None


class Call:
    """A function and its arguments. Those at `awaited` are results of other tasks, which Dask passes in.

    Holding the rest here keeps Dask from searching through them.
    """

    def __init__(
        self, code: str, function: Callable[..., Any], arguments: list[Any], awaited: list[int]
    ) -> None:
        self.code, self.function, self.arguments, self.awaited = code, function, arguments, awaited

    def __call__(self, *results: Any) -> Any:
        # Workers may join after the flow's own check.
        if self.code != code_digest():
            from distributed import get_worker

            raise InputError(f"Dask worker {get_worker().name} at {get_worker().address} {_OTHER_CODE}")
        use_one_thread()
        given = dict(zip(self.awaited, results, strict=True))
        return self.function(*(given.get(at, argument) for at, argument in enumerate(self.arguments)))


def use_one_thread() -> None:
    """Dask runs a task per core already. Libraries are looked for again whenever more have been imported."""
    global _limited_with
    if _limited_with != len(sys.modules):
        _limited_with = len(sys.modules)
        threadpool_limits(1)
        cv2.setNumThreads(1)
        if "torch" in sys.modules:
            sys.modules["torch"].set_num_threads(1)
