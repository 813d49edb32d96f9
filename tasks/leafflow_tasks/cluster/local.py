"""The cluster that a run starts for itself. Its workers are processes that it can look at."""

import logging
import signal
import time
from contextlib import suppress
from typing import Any

import psutil
from dask.system import CPU_COUNT
from distributed import LocalCluster, Nanny
from distributed.system import memory_limit

from leafcore.networks.gpus import gpu_environments
from leafflow_tasks.cluster.tls import ClusterSecurity

_MEMORY_PER_WORKER = 1_500_000_000
_MEMORY_OF_FLOW = 1_000_000_000


def fitting_workers() -> int:
    """By the cores and the memory that this process may use, which a container limits."""
    return int(max(1, min(CPU_COUNT, (memory_limit() - _MEMORY_OF_FLOW) // _MEMORY_PER_WORKER)))


class _Nanny(Nanny):
    """Remembers when and how its worker last ended, and how much it had computed when last asked."""

    last_exit: tuple[float, int] | None = None
    cpu_seconds = 0.0

    def _on_worker_exit_sync(self, exitcode: int) -> None:
        self.last_exit = time.monotonic(), exitcode
        super()._on_worker_exit_sync(exitcode)  # type: ignore[no-untyped-call]


def start_cluster(workers: int | None, runs_network: bool) -> LocalCluster:
    cores = workers or fitting_workers()
    gpus = gpu_environments()[:cores] if runs_network else []
    cluster = LocalCluster(
        n_workers=0 if gpus else cores,
        # A GPU has one worker. Its threads decode and segment on the other cores, and share the network.
        threads_per_worker=cores // len(gpus) if gpus else 1,
        worker_class=_Nanny,
        host="127.0.0.1",
        # Other users of this machine can reach its ports. These credentials last for one run.
        security=ClusterSecurity.temporary(),  # type: ignore[no-untyped-call]
        dashboard_address="127.0.0.1:0",
        # Dask would pause a worker near its share of memory, and a paused worker never finishes.
        memory_limit=0,
        silence_logs=logging.CRITICAL + 1,
    )
    if gpus:
        usual: Any = cluster.new_spec
        for number, environment in enumerate(gpus):
            cluster.worker_spec[number] = usual | {"options": usual["options"] | {"env": environment}}
        cluster.scale(len(gpus))
    return cluster


def vouch_for_busy_workers(cluster: Any) -> None:
    """A long call that holds Python's lock silences a worker's heartbeat, and Dask would restart it."""
    for nanny in list(cluster.workers.values()):
        if nanny.pid and (known := cluster.scheduler.workers.get(nanny.worker_address)):
            with suppress(psutil.Error):
                before, nanny.cpu_seconds = nanny.cpu_seconds, psutil.Process(nanny.pid).cpu_times().user
                if nanny.cpu_seconds != before:
                    known.last_seen = time.time()


def last_death(cluster: Any) -> str | None:
    """How the last worker to die did so."""
    exits = [nanny.last_exit for nanny in list(cluster.workers.values()) if nanny.last_exit]
    if not exits:
        return None
    if (code := max(exits)[1]) >= 0:
        return f"exited with code {code}"
    if (name := signal.Signals(-code).name) == "SIGKILL":
        return "was killed by the system, as happens when memory runs out"
    return f"crashed with {name}"
