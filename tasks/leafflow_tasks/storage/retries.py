"""How long storage that is not answering is waited for. A flow sets it once, for itself and its workers."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context

import tenacity

_FEWEST_ATTEMPTS = 4
_LONGEST_PAUSE = 15
# Outside a flow someone is waiting, and the likeliest cause is a wrong address.
_patience = ContextVar("patience", default=(0.0, threading.Event()))


@contextmanager
def patience(seconds: float) -> Iterator[None]:
    """Wait out outages of up to `seconds`. Threads that are still waiting give up when the block ends."""
    ended = threading.Event()
    token = _patience.set((seconds, ended))
    try:
        yield
    finally:
        ended.set()
        _patience.reset(token)


def patient_threads(count: int) -> ThreadPoolExecutor:
    """A pool whose threads have the caller's patience, and its settings for sources."""
    return ThreadPoolExecutor(count, initializer=_adopt, initargs=(copy_context(),))


def _adopt(context: Context) -> None:
    for variable, value in context.items():
        variable.set(value)


def retried[Result](action: Callable[[], Result], is_passing: Callable[[Exception], bool]) -> Result:
    """Call `action` until it works. Raises its last error, or at once one that will not pass."""
    seconds, ended = _patience.get()
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda error: isinstance(error, Exception) and is_passing(error)),
        stop=(tenacity.stop_after_delay(seconds) & tenacity.stop_after_attempt(_FEWEST_ATTEMPTS))
        | tenacity.stop_when_event_set(ended),
        wait=tenacity.wait_random_exponential(0.1, _LONGEST_PAUSE),
        sleep=tenacity.sleep_using_event(ended),
        reraise=True,
    )
    return retrying(action)
