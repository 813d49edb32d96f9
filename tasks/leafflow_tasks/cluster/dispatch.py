"""Maps a function over the rows of a table in batches, with a bounded amount of work in flight."""

import time
from collections import deque
from collections.abc import Callable, Generator
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from distributed import KilledWorker

from leafcore.errors import ServiceError
from leafflow_tasks.cluster.connection import Cluster, Task
from leafflow_tasks.storage.spool import Rows

# Long enough to make a task's overhead small, and short enough that little is lost with a worker.
_BATCH_SECONDS = 5.0
_FEWEST_ROWS = 4
_MOST_ROWS = 1024
_GROWTH = 16
_SHRINKAGE = 5
_PER_THREAD = 2
_MOST_DEATHS = 3


class _Span(NamedTuple):
    start: int
    stop: int
    deaths: int = 0


def map_batches[Result](
    cluster: Cluster,
    stage: str,
    function: Callable[[Any, int, pa.Table], Result],
    job: Any,
    rows: Rows,
    rows_done: Callable[[Result], int] | None = None,
) -> Generator[Result]:
    """Yield `function(job, first row's number, batch)` as batches finish. Their size adapts to their cost.

    If `rows_done` is given, `function` may stop early, and the rest of its batch is sent again.
    """
    finished: SimpleQueue[Task] = SimpleQueue()
    flying: dict[Task, _Span] = {}
    waiting = deque([_Span(0, len(rows))])
    done, size = 0, _FEWEST_ROWS
    try:
        while done < len(rows):
            room = _PER_THREAD * max(1, cluster.threads())
            cluster.progress(stage, done, len(rows))
            while waiting and len(flying) < room:
                # Smaller towards the end, so that the workers finish together.
                share = (len(rows) - waiting[0].start) // room
                span = _take(waiting, min(size, max(_FEWEST_ROWS, size // _SHRINKAGE, share)))
                # A bare slice would be pickled with the whole table behind it.
                length = span.stop - span.start
                batch = rows.slice(span.start, length).take(np.arange(length))
                task = cluster.submit(_timed, function, job, span.start, batch)
                task.add_done_callback(finished.put)
                flying[task] = span
            if (ended := cluster.next_finished(finished)) is None:
                continue
            span = flying.pop(ended)
            try:
                result, seconds = cluster.result(ended)
            except ServiceError as error:
                # Dask also blames the batches that were only waiting on a worker when it died.
                if not isinstance(error.__cause__, KilledWorker) or span.deaths == _MOST_DEATHS:
                    raise
                waiting.appendleft(span._replace(deaths=span.deaths + 1))
                continue
            count = rows_done(result) if rows_done else span.stop - span.start
            if span.start + count < span.stop:
                waiting.appendleft(_Span(span.start + count, span.stop))
            done += count
            size = max(1, min(int(_BATCH_SECONDS * count / seconds), _GROWTH * count, _MOST_ROWS))
            yield result
        cluster.progress(stage, done, len(rows))
    finally:
        for task in flying:
            task.release()


def _take(waiting: deque[_Span], size: int) -> _Span:
    span = waiting.popleft()
    if span.start + size >= span.stop:
        return span
    waiting.appendleft(span._replace(start=span.start + size))
    return span._replace(stop=span.start + size)


def _timed[Result](function: Callable[..., Result], *arguments: Any) -> tuple[Result, float]:
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started
