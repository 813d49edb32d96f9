"""One machine with nothing configured: a command on the embedded server, then `serve` with its own."""

import json
import os
import pty
import re
import runpy
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, PREFECT_HOME, temporary_settings

from leafflow.server.processes import free_port
from tests.support.desk import Client
from tests.support.leaves import A, B, grow, leaf, put
from tests.support.runs import QUICK_RECIPE, Api, alive, listening_on, poll, started
from tests.support.services import BIN, run_here

NIGHTLY = "leafflow-nightly/leaves"
SETTINGS = """
recipe = "quick.toml"
[collections.leaves]
source = "images"
cron = "* * * * *"
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory, scheduler):
    folder = tmp_path_factory.mktemp("machine")
    grow(folder / "images", [A, B])
    put(folder / "images/stranger.jpg", leaf(B, 50))
    (folder / "quick.toml").write_text(QUICK_RECIPE)
    (folder / "leafflow.toml").write_text(SETTINGS)
    (folder / "tasks.py").write_text("raise SystemExit('the wrong tasks')")
    unset = dict.fromkeys(["PREFECT_API_URL", "no_proxy", "NO_PROXY"])
    with socket.socket() as dead_proxy:
        dead_proxy.bind(("127.0.0.1", 0))
        environment = {
            "PREFECT_HOME": str(folder / "prefect"),
            "LEAFFLOW_SCHEDULER": scheduler,
            "http_proxy": f"http://127.0.0.1:{dead_proxy.getsockname()[1]}",
        }
        yield SimpleNamespace(folder=folder, environment=unset | environment)


@pytest.fixture(scope="module")
def on_terminal(machine):
    """An ingest whose stderr is a terminal and whose stdout is a pipe."""
    screen, device = pty.openpty()
    given = os.environ | machine.environment | {"TERM": "xterm", "COLUMNS": "120"}
    environment = {name: value for name, value in given.items() if value is not None}
    command = [BIN / "leafflow", "ingest", "images", "--collection", "leaves", "--json"]
    with subprocess.Popen(
        command, cwd=machine.folder, env=environment, stdout=subprocess.PIPE, stderr=device
    ) as process:
        os.close(device)
        shown = b""
        with suppress(OSError), open(screen, "rb", buffering=0) as stream:
            while part := stream.read(4096):
                shown += part
        return process.communicate()[0], shown.decode()


@pytest.fixture(scope="module")
def served(machine, on_terminal):
    port = free_port()
    command = [BIN / "leafflow", "serve", "--port", port, "--json"]
    extra = {"PREFECT_RUNNER_POLL_FREQUENCY": 3}
    with started(command, machine.folder, **machine.environment, **extra) as process:
        line = process.stdout.readline()
        assert line, (machine.folder / "stderr").read_text()
        login = Path(json.loads(line)["login_file"]).read_text().strip()
        api = Api(f"http://127.0.0.1:{port}/api", login)
        first = poll(lambda: api.runs(NIGHTLY, "PENDING", "RUNNING", "COMPLETED", "FAILED", "CRASHED"))[0]
        api.request("POST", f"deployments/{api.deployment(NIGHTLY)['id']}/pause_deployment")
        yield SimpleNamespace(
            process=process, login=login, ready=json.loads(line), api=api, first=first, state=api.ended(first)
        )


def test_a_terminal_gets_bars_and_the_pipe_only_json(on_terminal):
    piped, shown = on_terminal
    assert json.loads(piped)["processed"] == 13
    assert re.search(r"Describing images.*━.*13 of 13", shown)


def test_a_run_on_the_embedded_server_shows_up_later(served):
    [run] = served.api.find("flow_runs", flow_runs={"name": {"any_": ["ingest leaves"]}})
    assert run["state_type"] == "COMPLETED"
    stages = {task["name"]: task["state_type"] for task in served.api.of_run("task_runs", run)}
    assert "Describe images" in stages
    assert set(stages.values()) == {"COMPLETED"}
    assert "ingest-leaves" in [artifact["key"] for artifact in served.api.of_run("artifacts", run)]
    assert any("13 processed" in log["message"] for log in served.api.of_run("logs", run))
    assert 13 in [event["payload"]["processed"] for event in served.api.events("leafflow.collection.leaves")]


def test_the_schedule_trains_and_identifies(served, machine):
    assert served.ready["deployments"][NIGHTLY] == "* * * * *"
    assert served.first["auto_scheduled"]
    assert served.state["type"] == "COMPLETED", served.state["message"]
    keys = {artifact["key"] for artifact in served.api.of_run("artifacts", served.first)}
    assert keys >= {"gate-quick", "identify-quick"}


def test_the_artifacts_link_to_pages_of_the_desk_that_it_starts(served):
    address, _, token = served.ready["desk"].partition("/?token=")
    shown = json.dumps(served.api.of_run("artifacts", served.first))
    links = set(re.findall(rf"\]\({re.escape(address)}([^)]+)\)", shown))
    assert {"/browse?collection=leaves", "/models/quick%401/card", "/review?queue=answers"} < links
    assert token not in shown
    with Client(address, token) as desk:
        desk.page("/")
        assert {desk.get(link).status_code for link in links} == {200}


def test_a_run_is_cancelled_while_another_of_its_collection_is_going(served):
    api, later = (
        served.api,
        {"state": {"type": "SCHEDULED", "state_details": {"scheduled_time": "2999-01-01T00:00:00Z"}}},
    )
    poll(lambda: not api.runs(NIGHTLY, "PENDING", "RUNNING"))
    going = api.request("POST", f"deployments/{api.deployment(NIGHTLY)['id']}/create_flow_run", later)
    api.request("POST", f"flow_runs/{going['id']}/set_state", {"state": {"type": "PENDING"}})
    assert api.ended(api.start(NIGHTLY))["message"] == "Deployment concurrency limit reached."


def test_a_users_own_flow_starts_a_deployment(served, machine):
    manual = (Path(__file__).parents[3] / "docs/operations.md").read_text()
    (script := machine.folder / "mine.py").write_text(re.search(r"```python\n(.*?)```", manual, re.S)[1])
    put(machine.folder / "scanned/new.jpg", leaf(A, 60))
    with temporary_settings({PREFECT_API_URL: served.api.url, PREFECT_API_AUTH_STRING: served.login}):
        runpy.run_path(script)["after_scanning"](str(machine.folder / "scanned"))
    answers = machine.folder / "answers.csv"
    run_here(
        "export", "identifications", answers, "--workspace", machine.folder / "leafflow-workspace"
    ).succeeded()
    assert "new.jpg" in answers.read_text()


def test_the_server_is_for_this_machine_and_this_login_only(served, machine):
    assert httpx.get(served.ready["ui"], follow_redirects=True).status_code == 200
    assert listening_on([served.process, *served.process.children(recursive=True)]) == {"127.0.0.1"}
    refused = httpx.post(f"{served.api.url}/flow_runs/filter", headers={"Origin": "http://other.invalid"})
    assert refused.status_code == 401
    assert "access-control-allow-origin" not in refused.headers
    options = "ingest", machine.folder / "images", "--workspace", machine.folder / "leafflow-workspace"
    with temporary_settings({PREFECT_API_URL: served.api.url.replace("//", "//curator:wrong@")}):
        run_here(*options).refused(2, f"{served.api.url} refused the login")
    with temporary_settings({PREFECT_API_URL: served.api.url.replace("//", f"//{served.login}@")}):
        run_here(*options).succeeded()
    with temporary_settings({PREFECT_API_URL: served.api.url, PREFECT_HOME: machine.folder / "prefect"}):
        run_here(*options).succeeded()
    assert Path(served.ready["login_file"]).stat().st_mode & 0o777 == 0o600
    assert served.login not in (machine.folder / "stderr").read_text() + json.dumps(served.ready)


def test_killing_serve_outright_leaves_no_server(served):
    children = served.process.children(recursive=True)
    assert children
    served.process.kill()
    poll(lambda: not alive(children))
