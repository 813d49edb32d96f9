"""Asking a Prefect server what happened, and the machine what is listening."""

import os
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx
import psutil

from tests.support.services import wait_for

# Cheap to compute and to train, for tests that are about something else.
QUICK_RECIPE = """
size = 128
[descriptors]
shape_ratios = {}
colour_moments = {}
[training]
classifiers = ["lda"]
grids.lda.shrinkage = 0.1
"""
# The segmenter of `sheet`, without its network.
QUICK_SHEET_RECIPE = """
subject = "sheet"
size = 1024
segmentation.method = "sheet"
[descriptors]
colour_moments = {}
"""


class Api:
    def __init__(self, url, login=None):
        self.url, self.login = url, login and tuple(login.split(":"))

    def request(self, method, path, body=None):
        def send():
            answer = httpx.request(method, f"{self.url}/{path}", json=body, auth=self.login, timeout=120)
            # 503 is how the server says that SQLite is busy.
            return answer.status_code != 503 and answer.raise_for_status()

        return answer.json() if (answer := poll(send)).content else None

    def find(self, kind, **filters):
        return self.request("POST", f"{kind}/filter", filters)

    def of_run(self, kind, run):
        if kind == "logs":
            return self.find(kind, logs={"flow_run_id": {"any_": [run["id"]]}})
        return self.find(kind, flow_runs={"id": {"any_": [run["id"]]}})

    def events(self, resource):
        return self.find("events", filter={"resource": {"id": [resource]}})["events"]

    def deployment(self, name):
        return self.request("GET", f"deployments/name/{name}")

    def start(self, deployment):
        return self.request("POST", f"deployments/{self.deployment(deployment)['id']}/create_flow_run", {})

    def runs(self, deployment, *states):
        wanted = {"deployment_id": {"any_": [self.deployment(deployment)["id"]]}}
        return self.find("flow_runs", flow_runs=wanted | {"state": {"type": {"any_": states}}})

    def state(self, run):
        return self.request("GET", f"flow_runs/{run['id']}")["state"]

    def ended(self, run):
        final = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
        return poll(lambda: (state := self.state(run))["type"] in final and state)


def poll(condition):
    """`wait_for`, at a pace that leaves the server time for its work."""
    return wait_for(lambda: condition() or time.sleep(1), seconds=600)


@contextmanager
def started(command, folder, **environment):
    """A process whose stdout is a pipe. A variable that is None is unset."""
    merged = {name: str(value) for name, value in (os.environ | environment).items() if value is not None}
    with (folder / "stderr").open("w") as log:
        options = {"cwd": folder, "env": merged, "stdout": subprocess.PIPE, "stderr": log, "text": True}
        with psutil.Popen([*map(str, command)], **options) as process:
            try:
                yield process
            finally:
                with suppress(psutil.NoSuchProcess):
                    process.terminate()
                process.communicate()


def listening_on(processes):
    hosts = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            hosts |= {link.laddr.ip for link in process.net_connections() if link.status == "LISTEN"}
    return hosts


def alive(processes):
    def runs(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if runs(process)]
