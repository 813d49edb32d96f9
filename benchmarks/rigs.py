"""What the benchmarks of ingest share: images in bulk, clusters of their own, and measured commands.

They use the Prefect server that PREFECT_API_URL names. Without one, each command pays for starting its own.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
from distributed import Client

from benchmarks import names
from leafcore.images.drawing import SPECIES, draw_leaf
from leafflow.server.processes import free_port, is_listening, serving
from leafflow_tasks.storage.local import LocalPath
from leafflow_tasks.storage.location import Location

BIN = Path(sys.executable).parent
_IN_A_FOLDER = 1000


@dataclass(frozen=True)
class Measured:
    """`cpu` includes the command's children, and `megabytes` is the peak of the largest process."""

    output: Any
    seconds: float
    cpu: float
    megabytes: int


def measured(*command: object, **environment: str) -> Measured:
    """Run a command that prints JSON."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        with subprocess.Popen(
            list(map(str, command)), stdout=output, env=os.environ | environment
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            raise SystemExit(f"failed: {' '.join(map(str, command))}")
        output.seek(0)
        return Measured(
            json.load(output), seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 // 10**6
        )


def cpu_and_megabytes() -> tuple[float, int]:
    """Of this process so far."""
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 // 10**6


def ingest_command(source: object, workspace: object, *options: object) -> list[str]:
    return list(map(str, [BIN / "leafflow", "ingest", source, "--workspace", workspace, "--json", *options]))


def drawn_jpegs(size: int) -> list[bytes]:
    drawings = (draw_leaf(species, seed, size) for species in SPECIES for seed in range(2))
    return [cv2.imencode(".jpg", drawing[..., ::-1])[1].tobytes() for drawing in drawings]


def fill(folder: Location, jpegs: Sequence[bytes], numbers: range) -> Location:
    """Add the images that are missing. A number after the end of each JPEG gives it its own hash."""
    present = {entry.path for entry in folder.walk()} if folder.children() else set()

    def write(number: int) -> None:
        if (name := _name(number)) in present:
            return
        content = jpegs[number % len(jpegs)] + b"%d" % number
        if isinstance(folder, LocalPath):
            # Far quicker than a durable write.
            Path(folder.uri, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder.uri, name).write_bytes(content)
        else:
            (folder / name).write(content)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, numbers))
    return folder


def fill_with_empty_files(folder: Path, count: int) -> Path:
    """Links to one empty file a folder, which are quick to make. Each folder is named for a species."""
    for first in range(0, count, _IN_A_FOLDER):
        last = min(first + _IN_A_FOLDER, count) - 1
        species = folder / names.name(first // _IN_A_FOLDER)
        if not (species / _file_name(last)).exists():
            species.mkdir(parents=True, exist_ok=True)
            (original := species / _file_name(first)).touch()
            for number in range(first + 1, last + 1):
                os.link(original, f"{species}/{_file_name(number)}")
    return folder


@contextmanager
def cluster(
    processes: int, threads: int = 1, preload: str | None = None, **environment: str
) -> Iterator[Client]:
    """A scheduler and workers in processes of their own. `preload` names a module that the workers import."""
    port, quiet = free_port(), ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    address = f"tcp://127.0.0.1:{port}"
    workers = [
        str(BIN / "dask"),
        "worker",
        address,
        *quiet,
        "--nworkers",
        str(processes),
        "--nthreads",
        str(threads),
    ]
    workers += ["--memory-limit", "0", *(["--preload", preload] if preload else [])]
    # Dask's profiler samples every thread, which with hundreds in one process takes all its time.
    environment |= {
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *filter(None, sys.path)]),
        "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    }
    with serving(
        "the scheduler", [str(BIN / "dask"), "scheduler", "--port", str(port), *quiet], environment
    ) as scheduler:
        scheduler.wait_until(lambda: is_listening(port))
        with (
            serving("the workers", workers, environment) as server,
            Client(address, set_as_default=False) as client,
        ):
            server.wait_until(lambda: len(client.nthreads()) == processes)
            yield client


def _name(number: int) -> str:
    return f"Herbarium species{number // _IN_A_FOLDER:04}/{_file_name(number)}"


def _file_name(number: int) -> str:
    return f"NY-{number:08}.jpg"
