"""The Dask cluster: a local one, or one that is already running. It is reached only if there is work."""

import logging
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle
import dask
from distributed import Client, Future, KilledWorker, LocalCluster
from distributed.client import ClosedClientError
from distributed.utils import silence_logging_cmgr

from leafcore.errors import InputError, ServiceError
from leafcore.recipes import Recipe
from leafflow_tasks.cluster.local import last_death, start_cluster, vouch_for_busy_workers
from leafflow_tasks.cluster.progress import TOPIC, Progress, reporting
from leafflow_tasks.cluster.worker import Call, code_digest, inspect_worker
from leafflow_tasks.store.workspace import Workspace

type Task = Future[Any]

_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 60
_COUNT_SECONDS = 2
_CONFIG = {
    "distributed.admin.large-graph-warning-threshold": "1GB",
    # With the default, a worker that crashes twice in a row is never started again.
    "distributed.deploy.lost-worker-timeout": "24h",
    "distributed.worker.profile.enabled": False,
    # At their defaults these timers take a tenth of a core from a cluster that does nothing.
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.scheduler.active-memory-manager.start": False,
    "logging.distributed": "critical",
    "logging.bokeh": "critical",
    "logging.tornado": "critical",
}
_GONE = "the Dask scheduler has gone; start it, then run again to resume"


class Cluster:
    """The source of futures for a run.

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
        self._workspace, self._on_connect = workspace, on_connect
        self._scheduler, self._workers = scheduler, workers
        self._opened, self._starter = ExitStack(), futures.ThreadPoolExecutor(1)
        self._runs_network = False
        self._local: LocalCluster | None = None
        self._shares: dict[Any, float] = {}
        self._starting: futures.Future[Client] | None = None
        self._threads, self._counted_at, self._staffed_at = 0, 0.0, 0.0

    def close(self) -> None:
        self._starter.shutdown()
        self._opened.close()

    def expect(self, recipe: Recipe) -> None:
        """Say what will be described. A local cluster that has yet to start then makes use of any GPUs."""
        self._runs_network |= recipe.runs_network

    def start(self) -> futures.Future[Client]:
        """Start or connect in the background, for a caller who has other things to do first."""
        self._starting = self._starting or self._starter.submit(self._open)
        return self._starting

    @cached_property
    def client(self) -> Client:
        client = self.start().result()
        self._staffed_at = time.monotonic()
        while not self._count_threads(client):
            self.progress("Waiting for Dask workers", 0, 1)
            time.sleep(0.25)
        if self._scheduler:
            self._inspect(client)
        client.subscribe_topic(TOPIC, self._note_share)
        self._on_connect(client)
        return client

    def threads(self) -> int:
        """How many tasks can run at once. Raises ServiceError once there have been none for too long."""
        client = self.client
        return (
            self._count_threads(client)
            if time.monotonic() - self._counted_at > _COUNT_SECONDS
            else self._threads
        )

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Task:
        key, client = f"{function.__name__}-{uuid.uuid4().hex}", self.client
        awaited = {at: argument for at, argument in enumerate(arguments) if isinstance(argument, Future)}
        plain = [None if at in awaited else argument for at, argument in enumerate(arguments)]
        pickled = cloudpickle.dumps((partial(reporting, key, function), plain))
        call = Call(code_digest(), self.patience, pickled, list(awaited))
        with _scheduler_needed():
            task: Task = client.submit(call, *awaited.values(), key=key)
        return task

    def gather(self, submitted: Sequence[Task], stage: str) -> list[Any]:
        finished: SimpleQueue[Task] = SimpleQueue()
        for task in submitted:
            task.add_done_callback(finished.put)
        results: dict[Any, Any] = {}
        while len(results) < len(submitted):
            self.progress(stage, len(results) + self.share_done(submitted), len(submitted))
            if done := self.next_finished(finished):
                results[done.key] = self.result(done, stage)
        self.progress(stage, len(submitted), len(submitted))
        return [results[task.key] for task in submitted]

    def share_done(self, tasks: Iterable[Task]) -> float:
        """How many tasks' worth the unfinished ones have reported. It stays below their number."""
        return 0.99 * sum(self._shares.get(task.key, 0) for task in tasks)

    def next_finished(self, finished: SimpleQueue[Task]) -> Task | None:
        """Wait up to a second, and check meanwhile that there are workers to wait for."""
        try:
            return finished.get(timeout=1)
        except Empty:
            self.threads()
            return None

    def result(self, task: Task, stage: str = "") -> Any:
        """Its worker may have died since it finished, and then it has to run again."""
        self._shares.pop(task.key, None)
        while True:
            try:
                return task.result(timeout=_COUNT_SECONDS)
            except KilledWorker as error:
                raise ServiceError(
                    f"Dask workers keep dying{f' in {stage!r}' if stage else ''}: {self._cause(error)}; "
                    "if memory is the cause, give each more or start fewer, then run again to resume"
                ) from error
            except futures.CancelledError as error:
                raise ServiceError(_GONE) from error
            except TimeoutError:
                if task.status == "error":
                    raise
                self.threads()

    def _open(self) -> Client:
        self._opened.enter_context(dask.config.set(_CONFIG))
        # What goes wrong reaches the user as an error of one line.
        self._opened.enter_context(silence_logging_cmgr(logging.CRITICAL + 1))
        if not self._scheduler:
            self._local = self._opened.enter_context(start_cluster(self._workers, self._runs_network))
        address = self._scheduler or self._local
        try:
            client = Client(
                address,
                timeout=_CONNECT_SECONDS if self._scheduler else _ANSWER_SECONDS,
                set_as_default=False,
            )
        except (OSError, ValueError) as error:
            raise ServiceError(
                f"no Dask scheduler answers at {address}; start one, or leave out --scheduler to work locally"
            ) from error
        self._opened.callback(client.close)
        return client

    def _cause(self, error: KilledWorker) -> str:
        if self._local and (death := last_death(self._local)):
            return f"the last one {death}"
        worker = error.last_worker
        held = f"{worker.metrics.get('memory', 0) / 1e9:.1f} GB"
        limit = f" of its {worker.memory_limit / 1e9:.1f} GB" if worker.memory_limit else ""
        return f"the last one, {worker.name}, was last seen holding {held}{limit}, and its log has the rest"

    def _note_share(self, event: tuple[float, tuple[str, float]]) -> None:
        _, (key, share) = event
        self._shares[key] = max(share, self._shares.get(key, 0))

    def _count_threads(self, client: Client) -> int:
        if self._local:
            vouch_for_busy_workers(self._local)
        running = [worker for worker in self._members(client).values() if worker["status"] == "running"]
        self._threads, self._counted_at = sum(worker["nthreads"] for worker in running), time.monotonic()
        if self._threads:
            self._staffed_at = self._counted_at
        elif self._counted_at - self._staffed_at > self.patience:
            raise ServiceError(
                f"the Dask scheduler has had no running workers for {self.patience:g} s; start some with "
                f"`dask worker {self._scheduler or 'ADDRESS'}`, or give paused ones more memory"
            )
        return self._threads

    def _members(self, client: Client) -> dict[str, dict[str, Any]]:
        if client.scheduler is None:
            raise ServiceError(_GONE)
        with _scheduler_needed():
            answer = client.sync(client.scheduler.identity, n_workers=-1, callback_timeout=_ANSWER_SECONDS)
        return dict(answer["workers"])

    def _inspect(self, client: Client) -> None:
        """Name any worker that runs other code or cannot see the workspace."""
        with self._workspace.scratch() as scratch:
            (token := scratch / "token").write(b"")
            with _scheduler_needed():
                answers = client.run(inspect_worker, code_digest(), token.uri, on_error="return")
        members = self._members(client)
        for address, answer in answers.items():
            # A worker that left while it was being asked is no fault.
            if answer is not None and not isinstance(answer, OSError) and address in members:
                fault = (
                    answer if isinstance(answer, str) else f"cannot run leafflow ({answer}); install it there"
                )
                raise InputError(f"Dask worker {members[address]['name']} at {address} {fault}")


@contextmanager
def _scheduler_needed() -> Iterator[None]:
    try:
        yield
    except (OSError, ClosedClientError, futures.CancelledError) as error:
        raise ServiceError(_GONE) from error
