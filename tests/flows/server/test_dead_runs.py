import uuid
from datetime import UTC, datetime, timedelta

import pytest
from prefect.client.orchestration import get_client
from prefect.runner import Runner
from prefect.states import Pending, Running, Scheduled

from leafflow.server import dead_runs
from leafflow.server.dead_runs import clear_dead_runs
from leafflow.server.schedules import _add_nightly, _stop_other_schedules
from leafflow.settings import Scheduled as Collection
from leafflow.settings import Settings
from tests.support.runs import Api, poll


def deploy(name, workspace="workspace", cron=None):
    return _add_nightly(Runner(), name, Collection(source="images", cron=cron), Settings(workspace=workspace))


@pytest.fixture
def client(prefect_api):
    with get_client(sync_client=True) as opened:
        yield opened


def begin(client, deployment):
    """What a runner does. Returns the run, which is Running, or Cancelled for want of a slot."""
    run = client.create_flow_run_from_deployment(deployment, state=Scheduled())
    if client.set_flow_run_state(run.id, Pending()).state.is_pending():
        client.set_flow_run_state(run.id, Running())
    return client.read_flow_run(run.id)


def test_a_run_that_died_with_its_serve_stops_blocking_the_schedule(client, prefect_api, monkeypatch):
    deployment = deploy(uuid.uuid4().hex)
    dead = begin(client, deployment)
    clear_dead_runs([deployment], datetime.now(UTC))
    assert begin(client, deployment).state.is_cancelled()

    monkeypatch.setattr(dead_runs, "_SILENCE", timedelta(0))
    clear_dead_runs([deployment], dead.state.timestamp - timedelta(seconds=1))
    assert client.read_flow_run(dead.id).state.is_running()
    clear_dead_runs([deployment], datetime.now(UTC))
    assert client.read_flow_run(dead.id).state.is_crashed()
    assert begin(client, deployment).state.is_running()


def test_an_old_run_with_a_heartbeat_is_left_alone(client, prefect_api):
    api, run = Api(prefect_api), begin(client, deploy(uuid.uuid4().hex))
    run.state.timestamp -= timedelta(hours=5)
    assert not dead_runs._may_be_alive(client, run, datetime.now(UTC))
    resource = f"prefect.flow-run.{run.id}"
    beat = {"event": "prefect.flow-run.heartbeat", "resource": {"prefect.resource.id": resource}}
    api.request(
        "POST", "events", [beat | {"id": str(uuid.uuid4()), "occurred": datetime.now(UTC).isoformat()}]
    )
    poll(lambda: dead_runs._may_be_alive(client, run, datetime.now(UTC)))


def test_schedules_that_left_the_file_stop_and_other_workspaces_keep_theirs(client):
    ours, names = uuid.uuid4().hex, [uuid.uuid4().hex for _ in range(3)]
    kept, left, foreign = (
        deploy(*pair, "0 2 1 1 *") for pair in zip(names, [ours, ours, "theirs"], strict=True)
    )
    _stop_other_schedules(ours, [kept])
    assert [client.read_deployment(one).paused for one in (kept, left, foreign)] == [False, True, False]
    assert client.read_deployment(deploy(names[0], ours)).schedules == []
