"""Serves the flows as Prefect deployments: one on a schedule for each collection, and the rest on demand."""

import asyncio
import os
import sys
from collections.abc import Callable
from typing import Any

from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner
from prefect.settings import get_current_settings
from prefect.types.entrypoint import EntrypointType
from pydantic import ValidationError

from flows.identify import identify
from flows.ingest import ingest
from flows.launch import prefect_server
from flows.nightly import nightly
from flows.processes import is_listening
from flows.run import run
from flows.settings import FILE, Intake, Scheduled, Settings
from flows.train import train
from leafcore.errors import InputError
from tasks.collections import check_name
from tasks.storage import check_readable, locate

_ON_DEMAND = "on-demand"


def serve_collections(
    settings: Settings, host: str, port: int, ready: Callable[[str, dict[str, str | None]], None]
) -> None:
    """Block until stopped. `ready` gets the UI's address and each deployment's schedule."""
    scheduled = settings.collections
    if not scheduled:
        raise InputError(
            f"there is nothing to serve; add a [collections.NAME] table with source and cron to {FILE}"
        )
    settings = settings.model_copy(update={"workspace": locate(settings.workspace).uri, "collections": {}})
    deployments = {name: _deployment(name, entry, settings) for name, entry in scheduled.items()}
    on_demand = [_deploy(flow, _ON_DEMAND, {"settings": settings}) for flow in (ingest, train, run, identify)]
    if not get_current_settings().api.url and is_listening(port):
        raise InputError(
            f"port {port} is taken; give another --port, or set PREFECT_API_URL to the server there"
        )

    # Runs are new processes, and must not take a `tasks.py` in this folder for ours.
    os.environ["PYTHONSAFEPATH"] = "1"
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", host, "--port", str(port)]
    reached_at = "127.0.0.1" if host == "0.0.0.0" else host
    with prefect_server(
        command, reached_at, port, {"PREFECT_UI_API_URL": "/api", "PREFECT_CLI_PROMPT": "false"}, lambda: None
    ) as url:
        # Schedules stay on, so that a night that was missed is made up when this starts again.
        runner = Runner(name="leafflow", pause_on_shutdown=False)
        for deployment in (*deployments.values(), *on_demand):
            runner.add_deployment(deployment)
        listed = {deployments[name].full_name: entry.cron for name, entry in scheduled.items()}
        ready(
            get_current_settings().ui_url or url.removesuffix("/api"),
            listed | {d.full_name: None for d in on_demand},
        )
        sys.stdout.flush()
        asyncio.run(runner.start())


def _deployment(name: str, entry: Scheduled, settings: Settings) -> RunnerDeployment:
    check_name(name, "collection")
    check_readable(*filter(None, (entry.source, entry.labels, entry.masks)))
    try:
        schedules = [CronSchedule(cron=entry.cron, timezone=entry.timezone)] if entry.cron else []
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"collections.{name}.{problem['loc'][0]} in {FILE}: {problem['msg']}") from None
    intake = Intake(**entry.model_dump(include=set(Intake.model_fields)) | {"collection": name})
    alone = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)
    return _deploy(
        nightly, name, {"intake": intake, "settings": settings}, schedules=schedules, concurrency_limit=alone
    )


def _deploy(
    flow: Any, name: str, parameters: dict[str, Intake | Settings], **options: Any
) -> RunnerDeployment:
    plain = {key: value.model_dump(mode="json") for key, value in parameters.items()}
    deployment: RunnerDeployment = flow.to_deployment(
        name, parameters=plain, entrypoint_type=EntrypointType.MODULE_PATH, **options
    )
    return deployment
