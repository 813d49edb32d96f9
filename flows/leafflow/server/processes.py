"""Servers that never outlive the process that started them, even if it is killed outright."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from leafcore.errors import ServiceError

# The pipe closes when its writer dies, however that happens.
_GUARDIAN = """
import os, signal, sys
if not sys.stdin.read():
    try:
        os.kill(int(sys.argv[1]), signal.SIGTERM)
    except OSError:
        pass
"""
_START_SECONDS = 240


@dataclass(frozen=True)
class Server:
    name: str
    process: subprocess.Popen[bytes]
    log: IO[bytes]

    def wait_until(self, ready: Callable[[], object]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.log.seek(0)
                last = self.log.read().decode(errors="backslashreplace").strip().splitlines()[-3:]
                raise ServiceError(f"{self.name} did not start: {' '.join(last) or 'it gave no reason'}")
            time.sleep(0.05)


@contextmanager
def serving(
    name: str,
    command: Sequence[str],
    environment: Mapping[str, str],
    log_file: Path | None = None,
    **starting: Any,
) -> Iterator[Server]:
    """Run `command` during the block. Ctrl-C does not reach it, so it is there while the caller winds up."""
    with log_file.open("w+b") if log_file else tempfile.TemporaryFile("a+b") as log:
        options: dict[str, Any] = {"stdout": log, "stderr": log, "start_new_session": True}
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, env={**os.environ, **environment}, **options, **starting
        )
        watch = [sys.executable, "-I", "-S", "-c", _GUARDIAN, str(process.pid)]
        with process, subprocess.Popen(watch, stdin=subprocess.PIPE, **options) as guardian:
            try:
                yield Server(name, process, log)
            finally:
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(15)
                process.kill()
                guardian.communicate(b"stand down")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int, host: str = "127.0.0.1") -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=1):
        return True
    return False
