"""Real servers for the tests, started once each, and the two ways to run the command line against them."""

import json
import os
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

import pytest

from leafflow.server.processes import free_port, is_listening, serving

BIN = Path(sys.executable).parent
# Left to itself, each idle cluster takes a tenth of a core to watch its own health.
_CALM = {
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "5s",
    "DASK_DISTRIBUTED__WORKER__MEMORY__MONITOR_INTERVAL": "5s",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
}


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    def succeeded(self):
        assert self.code == 0, self.err
        return self

    @property
    def json(self):
        return json.loads(self.succeeded().out)

    def refused(self, code, *phrases):
        """The command ended with this exit code and one line that holds the phrases."""
        assert (self.code, self.err.count("\n")) == (code, 1), self.err
        for phrase in phrases:
            assert phrase in self.err


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


def run_process(*words, cwd=None, env=None):
    """`leafflow` as a process of its own."""
    command = [BIN / "leafflow", *map(str, words)]
    done = subprocess.run(command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True)
    return Outcome(done.returncode, done.stdout, done.stderr)


def run_here(*words):
    """`leafflow` in this process, which saves its imports."""
    from leafflow.cli.main import execute

    out, err = StringIO(), StringIO()
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
        patch.setattr(sys, "argv", ["leafflow", *map(str, words)])
        code = execute()
    return Outcome(code, out.getvalue(), err.getvalue())


@contextmanager
def dask_scheduler():
    port = free_port()
    command = [str(BIN / "dask"), "scheduler", "--host", "127.0.0.1", "--port", str(port)]
    with serving(
        "scheduler", [*command, "--dashboard-address", "127.0.0.1:0", "--no-dashboard"], _CALM
    ) as server:
        server.wait_until(lambda: is_listening(port))
        yield f"tcp://127.0.0.1:{port}"


@contextmanager
def dask_worker(scheduler, name, env=None):
    """One worker under a nanny. The block starts once it has joined."""
    from distributed import Client

    command = [
        str(BIN / "dask"),
        "worker",
        scheduler,
        "--host",
        "127.0.0.1",
        "--name",
        name,
        "--nthreads",
        "1",
    ]
    command += ["--dashboard-address", "127.0.0.1:0", "--no-dashboard", "--memory-limit", "0"]
    with serving(name, command, _CALM | (env or {})) as server:
        with Client(scheduler, set_as_default=False) as client:
            server.wait_until(
                lambda: name in [w["name"] for w in client.scheduler_info(-1)["workers"].values()]
            )
        yield server


@pytest.fixture(scope="session")
def s3_endpoint():
    """The server that LEAFFLOW_TEST_S3 names, or else moto's. S3 clients in all processes then use it."""
    with ExitStack() as stack:
        if not (endpoint := os.environ.get("LEAFFLOW_TEST_S3")):
            port = free_port()
            command = [str(BIN / "moto_server"), "--host", "127.0.0.1", "--port", str(port)]
            stack.enter_context(serving("moto", command, {})).wait_until(lambda: is_listening(port))
            endpoint = f"http://127.0.0.1:{port}"
        os.environ["AWS_ENDPOINT_URL"] = endpoint
        yield endpoint


def s3fs():
    """The product's own, with the usual settings."""
    from leafflow_tasks.storage.access import Access
    from leafflow_tasks.storage.s3_client import client_for

    return client_for(Access()).files


@pytest.fixture(scope="session")
def _bucket(s3_endpoint):
    name = f"leafflow-{uuid.uuid4().hex[:12]}"
    s3fs().call_s3("create_bucket", Bucket=name)
    return f"s3://{name}"


@pytest.fixture
def s3(_bucket):
    """An empty prefix."""
    return f"{_bucket}/{uuid.uuid4().hex[:8]}"


@pytest.fixture(scope="session")
def prefect_api():
    """The server that LEAFFLOW_TEST_PREFECT names, or else a new one. Flows in all processes then use it."""
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with ExitStack() as stack:
        if not (url := os.environ.get("LEAFFLOW_TEST_PREFECT")):
            port = free_port()
            command = [str(BIN / "prefect"), "server", "start", "--host", "127.0.0.1", "--port", str(port)]
            server = stack.enter_context(serving("Prefect", command, {"PREFECT_UI_API_URL": "/api"}))
            server.wait_until(lambda: is_listening(port))
            url = f"http://127.0.0.1:{port}/api"
        os.environ["PREFECT_API_URL"] = url
        with temporary_settings({PREFECT_API_URL: url}):
            yield url


@pytest.fixture(scope="session")
def scheduler(s3_endpoint):
    """A separately started scheduler with two workers."""
    with dask_scheduler() as address, dask_worker(address, "first"), dask_worker(address, "second"):
        yield address


@pytest.fixture
def leafflow(request, scheduler, tmp_path, monkeypatch):
    """`run_here` in an empty folder, on the shared Dask cluster and, if so marked, the Prefect server."""
    from tests.support.quick import without_prefect

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LEAFFLOW_SCHEDULER", scheduler)
    if request.node.get_closest_marker("prefect"):
        request.getfixturevalue("prefect_api")
        yield run_here
    else:
        with without_prefect():
            yield run_here
