import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from threading import Event

import psutil
import pytest

import leafcore
from leafflow.server.processes import free_port
from tests.faults.rig import IMAGES, fill, on_workers, once
from tests.faults.treachery import CRASH, HANG, HANG_WITH_GIL, KILLED, NO_MEMORY, RAISE, poisoned
from tests.support.leaves import put
from tests.support.proxy import Loss, Refusal
from tests.support.services import dask_scheduler, dask_worker, run_here
from tests.support.stores import contents, features, images


def test_workers_killed(leafflow, proxy, staged_scheduler, source, s3, undisturbed):
    workers = on_workers(staged_scheduler, os.getpid)

    def kill():
        for worker in workers:
            os.kill(worker, signal.SIGKILL)

    proxy.rule = once(lambda request: request.reads_image and "Betula/1" in request.path, kill)
    assert leafflow("ingest", source, "--workspace", s3, "--json").json["failed"] == []
    assert proxy.rule.fired
    assert contents(s3) == undisturbed()


@pytest.mark.parametrize(
    ("poison", "reason"),
    [
        (CRASH, "crashes"),
        pytest.param(HANG, "not done after 3 s", marks=pytest.mark.thorough),
        (HANG_WITH_GIL, "not done after 3 s"),
        (RAISE, "nobody foresaw"),
    ],
    ids=["crashes", "hangs", "hangs with the GIL", "raises"],
)
def test_image_that_harms_its_worker_is_isolated(
    leafflow, tmp_path, monkeypatch, undisturbed, poison, reason
):
    monkeypatch.setenv("LEAFFLOW_IMAGE_TIMEOUT", "3")
    folder = fill(tmp_path / "plants")
    bad = put(folder / "Betula/1b.png", poisoned(poison))
    result = leafflow("ingest", folder, "--json").json
    assert [row["source"] for row in result["failed"]] == [str(bad)]
    assert reason in result["failed"][0]["reason"]
    assert features("leafflow-workspace") == undisturbed()["features"]
    again = leafflow("ingest", folder, "--json").json
    assert (again["unchanged"], again["still_failed"], again["failed"]) == (IMAGES + 1, 1, [])


@pytest.mark.parametrize("poison", [KILLED, NO_MEMORY], ids=["ended by the system", "refused memory"])
def test_lack_of_memory_fails_one_image_and_is_not_remembered(leafflow, tmp_path, undisturbed, poison):
    folder = fill(tmp_path / "plants")
    bad = put(folder / "Betula/1b.png", poisoned(poison))
    for _ in range(2):
        result = leafflow("ingest", folder, "--json").json
        assert [row["source"] for row in result["failed"]] == [str(bad)]
        assert "too little memory" in result["failed"][0]["reason"]
    assert features("leafflow-workspace") == undisturbed()["features"]


def test_workers_joining_and_leaving_share_nothing_but_s3(
    proxy, staging, source, s3, undisturbed, tmp_path, monkeypatch
):
    expected, first_is_reading, first_has_left = undisturbed(), Event(), Event()

    def hold_first_worker(request):
        if request.reads_image and "Betula" in request.path and not first_has_left.is_set():
            first_is_reading.set()
            first_has_left.wait(200)
            return Loss.REQUEST
        return None

    def own_machine(name):
        (home := tmp_path / name).mkdir()
        return staging | {"HOME": str(home), "TMPDIR": str(home)}

    proxy.rule = hold_first_worker
    with dask_scheduler() as address, ThreadPoolExecutor(1) as operator, ExitStack() as cluster:

        def swap_workers():
            try:
                with dask_worker(address, "early", own_machine("early")) as early:
                    assert first_is_reading.wait(200)
                    for process in [*psutil.Process(early.process.pid).children(), early.process]:
                        process.kill()
            finally:
                first_has_left.set()
            cluster.enter_context(dask_worker(address, "late", own_machine("late")))

        swapped = operator.submit(swap_workers)
        result = run_here("ingest", source, "--workspace", s3, "--scheduler", address, "--json").json
        swapped.result()
    assert (result["processed"], result["failed"]) == (IMAGES, [])
    assert contents(s3) == expected


def test_worker_with_other_code_is_named(leafflow, staged_scheduler, staging, source, s3, tmp_path):
    shutil.copytree(Path(leafcore.__file__).parent, other := tmp_path / "other/leafcore")
    (other / "errors.py").write_text((other / "errors.py").read_text() + "# An older release.\n")
    with dask_worker(
        staged_scheduler, "outdated", staging | {"PYTHONPATH": f"{other.parent}:{staging['PYTHONPATH']}"}
    ):
        leafflow("ingest", source, "--workspace", s3).refused(2, "outdated", "other leafflow code")
    assert images(s3) == []


def test_worker_that_cannot_see_the_workspace_is_named(leafflow, staged_scheduler, staging, source, s3):
    with dask_worker(
        staged_scheduler, "cut-off", staging | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}"}
    ):
        leafflow("ingest", source, "--workspace", s3).refused(2, "cut-off", "cannot see the workspace")
    assert images(s3) == []


def test_workers_that_cannot_see_the_source_are_named(leafflow, proxy, source, s3):
    proxy.rule = lambda request: Refusal(404, "NoSuchKey") if request.reads_image else None
    leafflow("ingest", source, "--workspace", s3).refused(2, "Dask worker", f"cannot see {source}")


def test_scheduler_killed_mid_run(proxy, staging, source, s3):
    with ExitStack() as cluster:
        address = cluster.enter_context(dask_scheduler())
        cluster.enter_context(dask_worker(address, "only", staging))
        port = address.rpartition(":")[2]
        [scheduler] = [child for child in psutil.Process().children() if port in child.cmdline()]
        proxy.rule = once(lambda request: request.reads_image, scheduler.kill)
        run_here("ingest", source, "--workspace", s3, "--scheduler", address).refused(5, "scheduler has gone")


def test_cluster_without_workers(proxy, source, monkeypatch):
    monkeypatch.setenv("LEAFFLOW_PATIENCE", "1")
    with dask_scheduler() as address:
        run_here("ingest", source, "--scheduler", address).refused(5, f"dask worker {address}")


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{closed}", "127.0.0.1:port"])
def test_unreachable_scheduler(proxy, source, address):
    address = address.format(closed=free_port())
    run_here("ingest", source, "--scheduler", address).refused(5, address, "leave out --scheduler")
