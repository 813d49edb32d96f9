"""Keeps an image that crashes or hangs its decoder from taking the run with it."""

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, Self

from leafcore.errors import ImageError, LeafflowError, OutOfMemoryError, ServiceError
from leafflow_tasks.cluster.worker import keep_freed_memory

_TICK = 0.5
_SIGKILL = 9  # Windows has no name for it.


class Watchdog:
    """Ends this process when work overruns, since a thread that is stuck in a library cannot be stopped.

    Dask's nanny starts another worker, and the batch runs again in a `Sandbox`.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds, self._deadline, self._closed = seconds, float("inf"), threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()

    def start(self) -> None:
        self._deadline = time.monotonic() + self._seconds

    def stop(self) -> None:
        self._deadline = float("inf")

    def _watch(self) -> None:
        while not self._closed.is_set():
            if time.monotonic() > self._deadline:
                os._exit(70)
            # A library that holds the GIL stops this thread too. Then the timer, which needs none, runs out.
            faulthandler.dump_traceback_later(self._seconds + _TICK, exit=True, file=_nowhere())
            self._closed.wait(_TICK)
        faulthandler.cancel_dump_traceback_later()


@cache
def _nowhere() -> int:
    return os.open(os.devnull, os.O_WRONLY)


class Sandbox:
    """Runs calls one at a time in a child process, so that a crash or a hang has exactly one suspect."""

    def __init__(self, seconds: float, warm_up: Callable[[], object]) -> None:
        self._seconds, self._warm_up = seconds, warm_up
        self._child: subprocess.Popen[bytes] | None = None
        self._is_abandoned = False

    def run(self, call: Callable[[], Any]) -> Any:
        """The call's result, or an ImageError. A crash counts the second time, as the first may be a kill."""
        for _ in range(2):
            if self._child is None:
                self._start()
            result = self._exchange(call, self._seconds)
            if self._child is not None or isinstance(result, ImageError):
                return result
        # A crash has a signal of its own. With this one the system ends a process for lack of memory.
        if result == -_SIGKILL:
            return OutOfMemoryError()
        return ImageError(f"it crashes the decoder (exit status {result})")

    def warm_up(self, warm_up: Callable[[], object]) -> None:
        """Call this in place of the first one: now, and in every later child."""
        self._warm_up = warm_up
        if self._child is not None:
            self._warm()

    def abandon(self) -> None:
        """From any thread. A call that is running, and every later one, raises ServiceError."""
        self._is_abandoned = True
        if child := self._child:
            child.kill()

    def close(self) -> None:
        if (child := self._child) is not None:
            self._child = None
            child.kill()
            with suppress(OSError), child:
                pass

    def _start(self) -> None:
        command = [sys.executable, "-P", "-m", "leafflow_tasks.cluster.isolation"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        self._child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        )
        self._warm()

    def _warm(self) -> None:
        # Importing, compiling and loading weights are no image's fault, and neither is failing to.
        outcome = self._exchange(self._warm_up, max(self._seconds, 600))
        if self._child is None or isinstance(outcome, ImageError):
            raise ServiceError(f"a worker cannot process even a drawn leaf ({outcome}); check its memory")

    def _exchange(self, call: Callable[[], Any], seconds: float) -> Any:
        child, started = self._child, time.monotonic()
        assert child is not None and child.stdin and child.stdout  # noqa: PT018
        timer = threading.Timer(0 if self._is_abandoned else seconds, child.kill)
        timer.daemon = True
        timer.start()
        try:
            pickle.dump((call, seconds), child.stdin)
            child.stdin.flush()
            result = pickle.load(child.stdout)
        except EOFError, BrokenPipeError, pickle.UnpicklingError:
            status = child.wait()
            self.close()
            if self._is_abandoned:
                raise ServiceError("leafflow is stopping") from None
            overran = time.monotonic() - started >= seconds
            return ImageError(f"it was still not done after {seconds:g} s") if overran else status
        finally:
            timer.cancel()
        if isinstance(result, LeafflowError) and not isinstance(result, ImageError):
            raise result
        return result


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    keep_freed_memory()
    parent = os.getppid()

    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    # Ctrl-C reaches the whole process group, and must not look like a crash.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while request := pickle.load(sys.stdin.buffer):
            call, seconds = request
            # Should the parent die while a library holds the GIL, nothing else would end this process.
            faulthandler.dump_traceback_later(2 * seconds, exit=True, file=_nowhere())
            try:
                result = call()
            except LeafflowError as error:
                result = error
            except MemoryError:
                result = OutOfMemoryError()
            except Exception as error:
                result = ImageError(
                    f"it cannot be processed: {type(error).__name__}: {' '.join(str(error).split())}"
                )
            faulthandler.cancel_dump_traceback_later()
            pickle.dump(result, answers)
            answers.flush()


if __name__ == "__main__":
    _serve()
