import os
import signal
import threading
from itertools import count

import psutil
import pytest

from tests.faults.rig import IMAGES, once, started
from tests.proxy import Loss
from tests.services import wait_for
from tests.stores import contents, features, images


def kill_at(proxy, part_of_path, *words):
    """Run a command, and SIGKILL it as it makes that write. The write lands, and nothing after it."""

    def kill():
        process.kill()
        process.wait()

    proxy.rule = once(lambda request: request.method == "PUT" and part_of_path in request.path, kill)
    with started(*words) as process:
        assert process.wait() == -signal.SIGKILL, process.stderr.read()


def test_flow_stopped_after_each_of_its_writes(leafflow, proxy, source, s3, undisturbed, monkeypatch):
    """To the store, a flow whose later writes never arrive is a flow that was killed."""
    monkeypatch.setenv("LEAFFLOW_PATIENCE", "0.01")
    for allowed in count(1):
        workspace, written = f"{s3}/{allowed}", count(1)

        def cut_off(request, written=written, allowed=allowed):
            by_worker = "/started-" in request.path or (
                "/features/" in request.path and "/part-" in request.path
            )
            flow_writes = request.method == "PUT" and not by_worker and "/token" not in request.path
            return Loss.REQUEST if flow_writes and next(written) > allowed else None

        proxy.rule = cut_off
        code = leafflow("ingest", source, "--workspace", workspace).code
        proxy.reset()
        if code == 0:
            break
        assert code == 5
        assert leafflow("ingest", source, "--workspace", workspace, "--json").json["failed"] == []
        assert contents(workspace) == undisturbed()
    assert allowed > 8


def test_flow_killed_mid_commit(leafflow, proxy, source, s3, undisturbed):
    kill_at(proxy, "/catalogue/part-", "ingest", source, "--workspace", s3)
    stored = len(features(s3))
    assert stored > 0
    assert images(s3) == []
    assert leafflow("ingest", source, "--workspace", s3, "--json").json["processed"] == IMAGES - stored
    assert contents(s3) == undisturbed()


@pytest.mark.parametrize(("last_write", "visible"), [("/model.json", []), ("/SHA256SUMS", [1])])
def test_flow_killed_mid_publish(leafflow, proxy, source, s3, last_write, visible):
    def versions():
        return {
            row["version"]: row["aliases"]
            for row in leafflow("models", "list", "--workspace", s3, "--json").json
        }

    leafflow("ingest", source, "--workspace", s3).succeeded()
    kill_at(proxy, last_write, "train", "--workspace", s3)
    wait_for(lambda: list(versions()) == visible)
    leafflow("identify", f"{source}/Acer/0.png", "--workspace", s3).refused(4)
    assert leafflow("train", "--workspace", s3, "--json").json["promoted"]
    assert versions()[2] == ["latest", "production"]
    [answer] = leafflow("identify", f"{source}/Acer/0.png", "--workspace", s3, "--json").json
    assert answer["top"][0]["species"] == "Acer"


@pytest.mark.parametrize(
    ("stop", "code"),
    [(lambda flow: os.killpg(flow.pid, signal.SIGINT), 130), (lambda flow: flow.kill(), -signal.SIGKILL)],
    ids=["ctrl-c", "kill"],
)
def test_stopped_flow_leaves_no_process(
    leafflow, proxy, staged_scheduler, source, s3, undisturbed, monkeypatch, stop, code
):
    expected, reading, over = undisturbed(), threading.Event(), threading.Event()
    monkeypatch.delenv("LEAFFLOW_SCHEDULER")
    monkeypatch.setenv("LEAFFLOW_WORKERS", "1")

    def hold(request):
        if request.reads_image and "Carpinus" in request.path:
            reading.set()
            over.wait(200)

    proxy.rule = hold
    with started("ingest", source, "--workspace", s3) as flow:
        try:
            assert reading.wait(200)
            family = psutil.Process(flow.pid).children(recursive=True)
            stop(flow)
            assert family
            assert flow.wait(100) == code
            wait_for(lambda: not any(map(is_alive, family)))
            assert "Traceback" not in flow.stderr.read()
        finally:
            over.set()
    leafflow("ingest", source, "--workspace", s3, "--scheduler", staged_scheduler).succeeded()
    assert contents(s3) == expected


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
