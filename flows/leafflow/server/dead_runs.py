"""Ends the runs that died together with their `serve`, as in a power cut.

Prefect leaves such a run "Running". If the server has lost its lease too, it blocks its schedule for ever.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from datetime import UTC, datetime, timedelta
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.events.filters import EventFilter
from prefect.states import Crashed

from leafflow.monitoring.artifacts import best_effort

# Runs send a heartbeat every three minutes.
_SILENCE = timedelta(minutes=10)
_CHECK_SECONDS = 60


@contextmanager
def keep_clearing(deployments: Sequence[UUID]) -> Iterator[None]:
    """Clear at once, so that a missed night can start, and then every minute during the block."""
    started, stopping = datetime.now(UTC), threading.Event()

    def watch() -> None:
        while not stopping.wait(_CHECK_SECONDS):
            best_effort(clear_dead_runs, deployments, started)

    clear_dead_runs(deployments, started)
    threading.Thread(target=copy_context().run, args=(watch,), daemon=True).start()
    try:
        yield
    finally:
        stopping.set()


def clear_dead_runs(deployments: Sequence[UUID], before: datetime) -> None:
    """Only runs from `before` count. The runner reports on those that it has started itself."""
    unfinished = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
    wanted = FlowRunFilter.model_validate({"deployment_id": {"any_": deployments}, "state": unfinished})
    with get_client(sync_client=True) as client:
        runs = client.read_flow_runs(flow_run_filter=wanted)
        # Ending a run frees its deployment's slot, even if a live run has taken that over meanwhile.
        busy = {run.deployment_id for run in runs if _may_be_alive(client, run, before)}
        for run in runs:
            if run.deployment_id not in busy:
                client.set_flow_run_state(run.id, Crashed(message="Its process has gone."), force=True)


def _may_be_alive(client: SyncPrefectClient, run: FlowRun, before: datetime) -> bool:
    since = datetime.now(UTC) - _SILENCE
    if run.state is None or run.state.timestamp > min(before, since):
        return True
    heartbeats = {
        "occurred": {"since": since},
        "event": {"name": ["prefect.flow-run.heartbeat"]},
        "resource": {"id": [f"prefect.flow-run.{run.id}"]},
    }
    return bool(client.read_events(EventFilter.model_validate(heartbeats), limit=1).events)
