"""How a long computation tells how far it is, without knowing who listens."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

type Listener = Callable[[float], None]

# Who listens, and where the present step starts and how long it is, as shares of the whole.
_step: ContextVar[tuple[Listener, float, float]] = ContextVar("step")


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """`listener` hears the share that is done, from every `tracked` loop in the block."""
    token = _step.set((listener, 0, 1))
    try:
        yield
    finally:
        _step.reset(token)


def tracked[Item](items: Sequence[Item]) -> Iterator[Item]:
    """The items, as equal steps. A loop inside another divides that one's step.

    >>> with listening(print):
    ...     for outer in tracked("ab"):
    ...         for inner in tracked("xy"):
    ...             pass
    0.25
    0.5
    0.5
    0.75
    1.0
    1.0
    """
    if (whole := _step.get(None)) is None:
        yield from items
        return
    listener, start, length = whole
    for done, item in enumerate(items):
        _step.set((listener, start + length * done / len(items), length / len(items)))
        try:
            yield item
        finally:
            _step.set(whole)
        listener(start + length * (done + 1) / len(items))
