"""How long-running work tells its caller how far it is."""

import time
from collections.abc import Callable
from typing import Any

from leafcore.progress import listening

type Progress = Callable[[str, float, int], None]
"""Takes the name of the step, the units done, and the units in all."""

TOPIC = "leafflow-progress"
_SECONDS = 3


def reporting(key: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` on a worker. Now and then, an event in TOPIC has `key` and the share that is done."""
    from distributed import get_worker

    told = time.monotonic()

    def tell(share: float) -> None:
        nonlocal told
        if time.monotonic() - told > _SECONDS:
            told = time.monotonic()
            get_worker().log_event(TOPIC, (key, share))

    with listening(tell):
        return function(*arguments)
