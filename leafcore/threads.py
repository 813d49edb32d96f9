"""Keeps the numerical libraries to one thread while images are described."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import cv2
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_restore = ExitStack()
_blocks = 0


@contextmanager
def one_thread() -> Iterator[None]:
    """A leaf's arrays are so small that more threads only spin. The last block to end restores the limits."""
    global _blocks
    with _lock:
        if not _blocks:
            _restore.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            _restore.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
        _blocks += 1
    try:
        yield
    finally:
        with _lock:
            _blocks -= 1
            if not _blocks:
                _restore.close()


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding them takes longer than describing a small leaf."""
    return ThreadpoolController()


def network_threads() -> int:
    """How many threads a pretrained network gets: OMP_NUM_THREADS, which workers set to 1, or 0 for all."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() else 0
