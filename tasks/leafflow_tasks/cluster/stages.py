"""Runs the stages of a training on the cluster. Jobs pass their results on through the workspace."""

import hashlib
import uuid
from collections import deque
from collections.abc import Sequence
from queue import SimpleQueue

from leafcore.training.jobs import Job, Results
from leafflow_tasks.cluster.connection import Cluster, Task
from leafflow_tasks.storage.location import Location
from leafflow_tasks.storage.memory import return_freed_memory
from leafflow_tasks.store.checkpoints import Checkpoint, checkpoints_in


class Stages:
    """An executor that does not run a job again if `folder` has its results, from the same earlier results.

    A file's name is its job's key and a random part. A key covers the names of all earlier files, so what
    two runs leave in one folder is never mixed.
    """

    def __init__(self, cluster: Cluster, folder: Location) -> None:
        self._cluster, self._folder, self._history = cluster, folder, hashlib.sha256()
        self._found = {name.partition(".")[0]: it for name, it in sorted(checkpoints_in(folder).items())}

    @property
    def found(self) -> int:
        """How many jobs had left their results at the start."""
        return len(self._found)

    def run(self, stage: str, jobs: Sequence[Job]) -> list[Results]:
        self._history.update(stage.encode())
        keys = [f"{self._history.hexdigest()[:16]}-{number}" for number in range(len(jobs))]
        done = {key: self._found[key] for key in keys if key in self._found}
        waiting = deque((key, job) for key, job in zip(keys, jobs, strict=True) if key not in done)
        cluster, flying = self._cluster, dict[Task, str]()
        finished: SimpleQueue[Task] = SimpleQueue()
        try:
            while waiting or flying:
                # No job waits on a worker, where Dask would blame it for another's crash.
                while waiting and len(flying) < max(1, cluster.threads()):
                    key, job = waiting.popleft()
                    task = cluster.submit(_run, job, self._folder, key)
                    task.add_done_callback(finished.put)
                    flying[task] = key
                cluster.progress(stage, len(done) + cluster.share_done(flying), len(jobs))
                if ended := cluster.next_finished(finished):
                    done[flying.pop(ended)] = cluster.result(ended, stage)
        finally:
            for task in flying:
                task.release()
        cluster.progress(stage, len(jobs), len(jobs))
        self._history.update("".join(done[key].file.name for key in keys).encode())
        return [done[key] for key in keys]


def _run(job: Job, folder: Location, key: str) -> Checkpoint:
    checkpoint = Checkpoint.write(folder / f"{key}.{uuid.uuid4().hex}.zip", job())
    return_freed_memory()
    return checkpoint
