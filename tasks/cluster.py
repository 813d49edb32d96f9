"""The Dask cluster: a local one, or one that is already running. It is reached only if there is work."""

import logging
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from functools import cached_property
from queue import Empty, SimpleQueue
from typing import Any

import dask
import psutil
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, LocalCluster

from leafcore.errors import InputError, ServiceError
from tasks.progress import Progress
from tasks.worker import Call, code_digest, inspect_worker
from tasks.workspace import Workspace

_MEMORY_PER_WORKER = 1_500_000_000
_CONNECT_SECONDS = 10
_LOCAL_CONFIG = {
    # With the default, a worker that crashes twice in a row is never started again.
    "distributed.deploy.lost-worker-timeout": "24h",
    "distributed.worker.profile.enabled": False,
    "logging.distributed": "critical",
    "logging.bokeh": "critical",
    "logging.tornado": "critical",
}


class Cluster:
    """An executor for leafcore's cross-validation, and the source of futures for everything else.

    `patience` is how many seconds to wait for workers, or for storage, before giving up.
    """

    def __init__(
        self,
        workspace: Workspace,
        scheduler: str | None,
        workers: int | None,
        patience: float,
        progress: Progress,
        on_connect: Callable[[Client], None],
    ) -> None:
        self.patience, self.progress = patience, progress
        self._workspace, self._scheduler, self._workers, self._on_connect = (
            workspace,
            scheduler,
            workers,
            on_connect,
        )
        self._opened = ExitStack()
        self._threads, self._counted_at, self._staffed_at = 0, 0.0, 0.0

    def close(self) -> None:
        self._opened.close()

    @cached_property
    def client(self) -> Client:
        self._opened.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"})
        )
        client = self._connect(self._scheduler) if self._scheduler else self._start()
        self._staffed_at = time.monotonic()
        self._on_connect(client)
        return client

    def threads(self) -> int:
        """How many tasks can run at once. Raises ServiceError once there have been none for too long."""
        client, now = self.client, time.monotonic()
        if now - self._counted_at > 1:
            try:
                self._threads, self._counted_at = sum(client.nthreads().values()), now
            except (OSError, RuntimeError, AttributeError) as error:
                raise ServiceError(
                    "the Dask scheduler has gone; start it, then run again to resume"
                ) from error
        if self._threads:
            self._staffed_at = now
        elif now - self._staffed_at > self.patience:
            raise ServiceError(
                f"the cluster has had no workers for {self.patience:g} s; start some, then run again"
            )
        return self._threads

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        key = f"{function.__name__}-{uuid.uuid4().hex}"
        futures = {at: argument for at, argument in enumerate(arguments) if isinstance(argument, Future)}
        plain = [None if at in futures else argument for at, argument in enumerate(arguments)]
        call = Call(code_digest(), function, plain, list(futures))
        future: Future = self.client.submit(call, *futures.values(), key=key)
        return future

    def gather(self, submitted: Sequence[Future], stage: str) -> list[Any]:
        finished: SimpleQueue[Future] = SimpleQueue()
        for future in submitted:
            future.add_done_callback(finished.put)
        results = {}
        while len(results) < len(submitted):
            self.progress(stage, len(results), len(submitted))
            if done := self.next_finished(finished):
                results[done.key] = self.result(done)
        self.progress(stage, len(submitted), len(submitted))
        return [results[future.key] for future in submitted]

    def next_finished(self, finished: "SimpleQueue[Future]") -> Future | None:
        """Wait up to a second, and check meanwhile that there are workers to wait for."""
        try:
            return finished.get(timeout=1)
        except Empty:
            self.threads()
            return None

    def result(self, future: Future) -> Any:
        try:
            return future.result()
        except KilledWorker as error:
            raise ServiceError(
                f"workers keep dying in {str(error.task).rpartition('-')[0]}; give them more memory, then run again"
            ) from error
        except CancelledError as error:
            raise ServiceError("the Dask scheduler has gone; start it, then run again to resume") from error

    def _start(self) -> Client:
        workers = self._workers or max(1, min(CPU_COUNT, psutil.virtual_memory().total // _MEMORY_PER_WORKER))
        self._opened.enter_context(dask.config.set(_LOCAL_CONFIG))
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            # Dask would pause a worker near its share of memory, and a paused worker never finishes.
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        )
        self._opened.enter_context(cluster)
        client: Client = self._opened.enter_context(Client(cluster, set_as_default=False))
        return client

    def _connect(self, address: str) -> Client:
        try:
            client: Client = self._opened.enter_context(
                Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
            )
        except (OSError, ValueError) as error:
            raise ServiceError(
                f"no Dask scheduler answers at {address}; start one, or leave out --scheduler to work locally"
            ) from error
        deadline = time.monotonic() + self.patience
        while not client.nthreads():
            self.progress("Waiting for Dask workers", 0, 1)
            if time.monotonic() > deadline:
                raise ServiceError(
                    f"the scheduler at {address} has no workers; start some with `dask worker {address}`"
                )
            time.sleep(0.25)
        self._inspect(client)
        return client

    def _inspect(self, client: Client) -> None:
        """Name any worker that runs other code or cannot see the workspace."""
        with self._workspace.scratch() as scratch:
            (token := scratch / "token").write(b"")
            answers = client.run(inspect_worker, code_digest(), token.uri, on_error="return")
        names = {address: worker["name"] for address, worker in client.scheduler_info(-1)["workers"].items()}
        for address, answer in answers.items():
            # A worker that left while it was being asked is no fault.
            if answer is not None and address in names:
                fault = (
                    answer
                    if isinstance(answer, str)
                    else f"cannot run this leafflow ({answer}); install it there"
                )
                raise InputError(f"Dask worker {names[address]} at {address} {fault}")
