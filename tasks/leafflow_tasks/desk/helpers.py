"""Processes that decode images for the desk, so that one which crashes or hangs costs only its own answer."""

from collections.abc import Callable, Hashable
from functools import partial
from queue import LifoQueue
from typing import Any

from leafcore.errors import ImageError
from leafflow_tasks.cluster.isolation import Sandbox
from leafflow_tasks.storage.access import Sources, current_sources, using_sources


class Helpers:
    """A process starts when it is first needed, so a desk that is little used has one."""

    def __init__(self, count: int, seconds: float) -> None:
        self._sandboxes = [Sandbox(seconds, int) for _ in range(count)]
        self._prepared_for: dict[Sandbox, Hashable] = {}
        self._idle: LifoQueue[Sandbox] = LifoQueue()
        self._sources = current_sources()
        for sandbox in self._sandboxes:
            self._idle.put(sandbox)

    def close(self) -> None:
        for sandbox in self._sandboxes:
            sandbox.abandon()
        # Each is handed back once its caller has seen that.
        for sandbox in [self._idle.get() for _ in self._sandboxes]:
            sandbox.close()
            self._idle.put(sandbox)

    def run[Result](self, call: Callable[[], Result], prepare: partial[Any]) -> Result:
        """Waits for a free process. It calls `prepare`, with no time limit, whenever that is another."""
        sandbox, purpose = self._idle.get(), (prepare.func, prepare.args)
        try:
            if self._prepared_for.get(sandbox) != purpose:
                self._prepared_for[sandbox] = purpose
                sandbox.warm_up(partial(_with_sources, self._sources, prepare))
            result: Result | ImageError = sandbox.run(partial(_with_sources, self._sources, call))
        finally:
            self._idle.put(sandbox)
        if isinstance(result, ImageError):
            raise result
        return result


def _with_sources[Result](sources: Sources, call: Callable[[], Result]) -> Result:
    with using_sources(sources):
        return call()
