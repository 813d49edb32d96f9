"""Helpers of the fault tests."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from distributed import Client

from tests.faults.treachery import harmless
from tests.support.leaves import put
from tests.support.services import BIN

STAGED = Path(__file__).parent / "staged"
IMAGES = 12


def fill(root, seeds=range(IMAGES // 3)):
    for species, name in enumerate(("Acer", "Betula", "Carpinus")):
        for seed in seeds:
            put(f"{root}/{name}/{seed}.png", harmless(species, seed))
    return root


def on_workers(scheduler, function, *arguments):
    with Client(scheduler, set_as_default=False) as client:
        return list(client.run(function, *arguments).values())


def once(condition, action):
    """A proxy rule that calls `action` at the first request to meet the condition, and then has `fired`."""
    unused = [action]

    def rule(request):
        if condition(request):
            with suppress(IndexError):
                chosen = unused.pop()
                rule.fired = True
                return chosen()
        return None

    rule.fired = False
    return rule


@contextmanager
def started(*words):
    """`leafflow` in a process group of its own, as a terminal would start it."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A shell has its background jobs ignore Ctrl-C, and children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen([BIN / "leafflow", *map(str, words)], start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
