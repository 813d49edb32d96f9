import os
import re
import signal
import threading

import psutil
import pytest

from tests.faults.rig import IMAGES, once, started
from tests.support.proxy import Loss
from tests.support.services import wait_for
from tests.support.stores import contents, features, images


def kill_at(proxy, part_of_path, *words):
    """Run a command, and SIGKILL it as it makes that write. The write lands, and nothing after it."""

    def kill():
        process.kill()
        process.wait()

    proxy.rule = once(lambda request: request.method == "PUT" and part_of_path in request.path, kill)
    with started(*words) as process:
        assert process.wait() == -signal.SIGKILL, process.stderr.read()


@pytest.mark.parametrize(
    "write", ["/labels/_delta_log/", "/features/.*/_delta_log/", "/catalogue/_delta_log/"]
)
@pytest.mark.parametrize(
    "loss", [pytest.param(Loss.REQUEST, marks=pytest.mark.thorough), Loss.ANSWER], ids=["before", "after"]
)
def test_flow_stopped_at_each_commit(leafflow, proxy, source, s3, undisturbed, monkeypatch, write, loss):
    """To the store, a flow whose later requests never arrive is a flow that was killed."""
    monkeypatch.setenv("LEAFFLOW_PATIENCE", "0.01")
    last = once(lambda request: request.method == "PUT" and re.search(write, request.path), lambda: loss)
    proxy.rule = lambda request: Loss.REQUEST if last.fired else last(request)
    leafflow("ingest", source, "--workspace", s3).refused(5)
    proxy.reset()
    monkeypatch.delenv("LEAFFLOW_PATIENCE")
    assert leafflow("ingest", source, "--workspace", s3, "--json").json["failed"] == []
    assert contents(s3) == undisturbed()


def test_flow_killed_mid_commit(leafflow, proxy, source, s3, undisturbed):
    kill_at(proxy, "/catalogue/part-", "ingest", source, "--workspace", s3)
    stored = len(features(s3))
    assert stored > 0
    assert images(s3) == []
    assert leafflow("ingest", source, "--workspace", s3, "--json").json["processed"] == IMAGES - stored
    assert contents(s3) == undisturbed()


@pytest.mark.parametrize(
    ("last_write", "visible"),
    [("/model.json", []), pytest.param("/SHA256SUMS", [1], marks=pytest.mark.thorough)],
)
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
