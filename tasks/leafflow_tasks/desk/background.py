"""Work that the desk does beside its requests, and abandons when it stops."""

import logging
import threading
from collections.abc import Callable
from contextvars import copy_context

from leafcore.errors import LeafflowError

_GRACE_SECONDS = 3


class Chore:
    """Runs `work` on a thread whenever it is asked to, once for all who ask before that run begins.

    `fault` is why the last run failed. Unlike an executor's thread, it does not delay the exit.
    """

    def __init__(self, work: Callable[[], None]) -> None:
        self.fault: str | None = None
        self.is_stopped = False
        self._work, self._changed = work, threading.Condition()
        self._asked = self._served = 0
        self._thread = threading.Thread(target=self._serve, daemon=True, context=copy_context())
        self._thread.start()

    def ask(self) -> None:
        with self._changed:
            self._asked += 1
            self._changed.notify_all()

    def wait(self, seconds: float) -> bool:
        """Whether all that was asked before now is done."""
        with self._changed:
            asked = self._asked
            return self._changed.wait_for(lambda: self._served >= asked, seconds)

    def stop(self) -> None:
        self.is_stopped = True
        self.ask()
        self._thread.join(_GRACE_SECONDS)

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._asked > self._served)
                asked = self._asked
            if self.is_stopped:
                return
            try:
                self._work()
                self.fault = None
            except Exception as error:
                if not isinstance(error, LeafflowError | OSError) and not self.is_stopped:
                    logging.getLogger(__name__).exception("The workspace could not be read")
                self.fault = " ".join(str(error).split())
            with self._changed:
                self._served = asked
                self._changed.notify_all()
