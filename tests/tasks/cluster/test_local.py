import os
import signal
import time
from contextlib import closing
from functools import partial

import dask
import pytest

from leafcore.errors import ServiceError
from leafcore.progress import tracked
from leafflow_tasks.cluster import local
from leafflow_tasks.cluster.connection import Cluster
from leafflow_tasks.cluster.stages import Stages
from leafflow_tasks.store.workspace import Workspace

# Dask waits for at least ten heartbeats, whatever it is told.
SILENCE_ALLOWED = 5


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    workspace, progress = Workspace.create(str(tmp_path_factory.mktemp("workspace"))), []
    config = {"distributed.scheduler.worker-ttl": "1s", "distributed.scheduler.allowed-failures": 1}
    cluster = Cluster(workspace, None, 1, 60, lambda *told: progress.append(told), lambda _: None)
    with dask.config.set(config), closing(cluster):
        yield Stages(cluster, workspace.scratch_root / "jobs"), progress


def test_a_long_job_that_silences_its_worker_is_left_to_finish_and_shows_progress(running, tmp_path):
    def job():
        with (tmp_path / "starts").open("a") as starts:
            starts.write("started ")
        for step in tracked(range(2)):
            # Both calls are single steps of the interpreter, which keeps its lock throughout.
            end = time.monotonic() + (2 if step else SILENCE_ALLOWED + 3)
            time.sleep(2) if step else any(map(end.__lt__, iter(time.monotonic, None)))
        return {"answer": 42}

    stages, progress = running
    assert stages.run("Thinking", [job])[0]["answer"] == 42
    assert (tmp_path / "starts").read_text() == "started "
    assert any(stage == "Thinking" and 0 < done < 1 for stage, done, _ in progress)


def test_a_job_that_keeps_killing_its_worker_ends_the_run_with_the_cause(running):
    def job():
        os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(ServiceError, match=r"dying in 'Summing'.*killed by the system.*memory"):
        running[0].run("Summing", [job, partial(dict, harmless=1)])


@pytest.mark.parametrize(("gigabytes", "workers"), [(1, 1), (4, 2), (10, 6), (500, 16)])
def test_workers_fit_the_memory_that_a_container_allows(monkeypatch, tmp_path, gigabytes, workers):
    (limit := tmp_path / "memory.max").write_text(str(gigabytes * 10**9))

    def open_control_group(path):
        return open(limit if path == "/sys/fs/cgroup/memory.max" else tmp_path / "absent")

    monkeypatch.setattr("distributed.system.open", open_control_group, raising=False)
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"total": 10**12}))
    monkeypatch.setattr(local, "CPU_COUNT", 16)
    assert local.fitting_workers() == workers
