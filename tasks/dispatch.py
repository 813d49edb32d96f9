"""Maps a function over the rows of a table in batches, with a bounded amount of work in flight."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import tenacity
from distributed import Future, KilledWorker

from leafcore.errors import ServiceError
from tasks.cluster import Cluster

_Result = TypeVar("_Result")
# Long enough to make a task's overhead small, and short enough that little is lost with a worker.
_BATCH_SECONDS = 5.0
_FIRST_ROWS = 4
_MAX_ROWS = 1024
_PER_THREAD = 2
_MAX_DEATHS = 3


@dataclass
class _Batch:
    start: int
    size: int
    deaths: int = 0
    not_before: float = 0.0


def map_batches(
    cluster: Cluster, stage: str, function: Callable[[Any, int, pa.Table], _Result], job: Any, rows: pa.Table
) -> Iterator[_Result]:
    """Yield `function(job, first row's number, batch)` as batches finish. Their size adapts to their cost.

    A batch is tried again if its worker dies, or if storage fails, for as long as the cluster's patience.
    """
    finished: SimpleQueue[Future] = SimpleQueue()
    flying: dict[Future, _Batch] = {}
    again: deque[_Batch] = deque()
    sent, done, size, failing_since = 0, 0, _FIRST_ROWS, None
    try:
        while done < len(rows):
            cluster.progress(stage, done, len(rows))
            room = _PER_THREAD * max(1, cluster.threads())
            while len(flying) + len(again) < room or (again and again[0].not_before < time.monotonic()):
                if again and again[0].not_before < time.monotonic():
                    batch = again.popleft()
                elif sent < len(rows):
                    # Smaller towards the end, so that the workers finish together.
                    batch = _Batch(
                        sent, min(size, max(_FIRST_ROWS, (len(rows) - sent) // room), len(rows) - sent)
                    )
                    sent += batch.size
                else:
                    break
                future = cluster.submit(_timed, function, job, batch.start, _copy(rows, batch))
                future.add_done_callback(finished.put)
                flying[future] = batch
            if (ended := cluster.next_finished(finished)) is None:
                continue
            batch = flying.pop(ended)
            try:
                result, seconds = cluster.result(ended)
            except ServiceError as error:
                if isinstance(error.__cause__, KilledWorker):
                    batch.deaths += 1
                else:
                    failing_since = failing_since or time.monotonic()
                waited = time.monotonic() - (failing_since or time.monotonic())
                if batch.deaths > _MAX_DEATHS or waited > cluster.patience:
                    raise
                batch.not_before = time.monotonic() + min(30, 1 + waited / 4)
                again.append(batch)
                continue
            done, failing_since = done + batch.size, None
            size = int(
                np.clip(_BATCH_SECONDS * batch.size / max(seconds, 1e-3), 1, min(8 * batch.size, _MAX_ROWS))
            )
            yield result
        cluster.progress(stage, done, len(rows))
    finally:
        for future in flying:
            future.release()


def patiently(action: Callable[[], _Result], seconds: float) -> _Result:
    """Wait out a storage outage of up to `seconds`."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(ServiceError),
        stop=tenacity.stop_after_delay(seconds),
        wait=tenacity.wait_exponential(max=30),
        reraise=True,
    )
    return retrying(action)


def _copy(rows: pa.Table, batch: _Batch) -> pa.Table:
    # A slice would be pickled with the whole table behind it.
    return pa.Table.from_pylist(rows.slice(batch.start, batch.size).to_pylist(), rows.schema)


def _timed(function: Callable[..., _Result], *arguments: Any) -> tuple[_Result, float]:
    started = time.monotonic()
    return function(*arguments), time.monotonic() - started
