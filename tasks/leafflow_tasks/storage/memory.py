"""Keeps the peaks of one stage's memory from adding to those of the next."""

import ctypes
import platform

import pyarrow as pa


def return_freed_memory() -> None:
    """Arrow and glibc each keep what has been freed, and DuckDB can use neither's."""
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
