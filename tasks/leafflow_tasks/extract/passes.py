"""What all work on batches of images shares: trying again with care, and committing as batches finish."""

import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress

from leafcore.errors import LeafflowError
from leafflow_tasks.storage.location import Location
from leafflow_tasks.storage.retries import patience

# A commit to distant storage takes many requests, and no batch is sent meanwhile. So it is made less often.
_COMMIT_SECONDS, _MOST_COMMIT_SECONDS, _PAUSE_PER_COMMIT = 3.0, 10.0, 10
_MOST_ROWS_WAITING = 30_000


def quickly_or_carefully[Result](
    scratch: Location, number: int, quickly: Callable[[], Result], carefully: Callable[[], Result]
) -> Result:
    """On a worker, for the batch that begins at row `number`. `carefully` must outlive any image."""
    # The mark outlives a worker that dies, and so tells the next attempt to be careful.
    if not (scratch / f"started-{number}").create(b""):
        return carefully()
    try:
        return quickly()
    except LeafflowError, OSError:
        raise
    except Exception:
        # Some image broke a library in a way that nobody foresaw. The sandbox finds out which.
        return carefully()


def commit_as_finished[Result](
    results: Generator[Result],
    commit: Callable[[list[Result]], None],
    rows_in: Callable[[Result], int] = lambda _: 0,
) -> None:
    """In the flow: every few seconds, `commit` gets the results that have come in since.

    It gets them sooner if they hold many rows.
    """
    waiting: list[Result] = []

    def flush() -> None:
        finished, waiting[:] = waiting[:], []
        if finished:
            commit(finished)

    due, rows = time.monotonic() + _COMMIT_SECONDS, 0
    with closing(results):
        try:
            for result in results:
                waiting.append(result)
                rows += rows_in(result)
                if (started := time.monotonic()) > due or rows >= _MOST_ROWS_WAITING:
                    flush()
                    rows = 0
                    pause = _PAUSE_PER_COMMIT * (time.monotonic() - started)
                    due = time.monotonic() + min(max(_COMMIT_SECONDS, pause), _MOST_COMMIT_SECONDS)
        except BaseException:
            # What has finished is kept if that can be done at once.
            with suppress(OSError, LeafflowError), patience(0):
                flush()
            raise
    flush()
