"""Serves the flows as Prefect deployments: one on a schedule for each collection, and the rest on demand."""

import asyncio
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowFilter, FlowFilterName
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.client.schemas.schedules import CronSchedule
from prefect.runner import Runner
from prefect.settings import get_current_settings
from prefect.types.entrypoint import EntrypointType
from prefect.utilities.services import ServiceErrorThresholdExceeded
from pydantic import ValidationError

from leafcore.errors import InputError, first_problem
from leafflow.identify import identify
from leafflow.ingest import ingest
from leafflow.nightly import nightly
from leafflow.run import run
from leafflow.server.dead_runs import keep_clearing
from leafflow.server.desk import Reach, own_desk
from leafflow.server.launch import configured_server, own_server, server_gone
from leafflow.server.login import is_loopback, kept_login, login_file
from leafflow.server.processes import is_listening
from leafflow.settings import FILE, Intake, Scheduled, Settings
from leafflow.train import train
from leafflow_tasks.storage.uris import check_readable, locate
from leafflow_tasks.store.collections import all_collections, check_name, find_recipe
from leafflow_tasks.store.workspace import Workspace

_ON_DEMAND = "on-demand"
_FLOWS = ingest, train, run, identify
_ALONE = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)


@dataclass(frozen=True)
class Served:
    """Prefect's UI with its login's file, the curator's desk, and each deployment's schedule."""

    ui: str
    login_file: Path | None
    desk: Reach
    deployments: dict[str, str | None]


def serve_collections(
    settings: Settings,
    host: str,
    port: int,
    desk_host: str,
    desk_port: int | None,
    ready: Callable[[Served], None],
) -> None:
    """Block until stopped."""
    scheduled = settings.collections
    _check(settings)
    settings = settings.model_copy(update={"workspace": locate(settings.workspace).uri, "collections": {}})
    # Dask would add fifty lines to the log of every run.
    os.environ.setdefault("DASK_LOGGING__DISTRIBUTED", "warning")
    with (
        _server(host, port) as (url, login),
        own_desk(settings.workspace, desk_host, desk_port, port + 100, settings.ui_url) as desk,
    ):
        settings = settings.model_copy(update={"ui_url": desk.url})
        # Runs then get the address from the settings, where it holds no password.
        os.environ.pop("PREFECT_API_URL", None)
        # Schedules stay on, so that a night that was missed is made up when this starts again.
        runner = Runner(name="leafflow", pause_on_shutdown=False)
        served = [_add_nightly(runner, name, entry, settings) for name, entry in scheduled.items()]
        served += [_add(runner, flow, _ON_DEMAND, {"settings": settings}) for flow in _FLOWS]
        _stop_other_schedules(settings.workspace, served)
        deployments = {f"{nightly.name}/{name}": entry.cron for name, entry in scheduled.items()}
        deployments |= {f"{flow.name}/{_ON_DEMAND}": None for flow in _FLOWS}
        ready(Served(get_current_settings().ui_url or url.removesuffix("/api"), login, desk, deployments))
        sys.stdout.flush()
        with keep_clearing(served), suppress(KeyboardInterrupt):
            try:
                asyncio.run(runner.start())
            except* ServiceErrorThresholdExceeded as error:
                raise server_gone(url) from error


def _check(settings: Settings) -> None:
    """Find mistakes now, and not in the night."""
    if not settings.collections:
        raise InputError(
            f"there is nothing to serve; add a [collections.NAME] table with source and cron to {FILE}"
        )
    names: dict[str, str] = {}
    for name, entry in settings.collections.items():
        check_name(name, "collection")
        if (other := names.setdefault(name.lower(), name)) != name:
            raise InputError(f"collections {other} and {name} in {FILE} differ only in case; rename one")
        if entry.collection:
            raise InputError(
                f"collections.{name}.collection in {FILE}: remove it, as the table gives the name"
            )
        check_readable(*entry.files, *filter(None, [settings.synonyms]))
        _schedules(name, entry)
    known = all_collections(Workspace.create(settings.workspace))
    for recipe in {settings.recipe, *(entry.recipe for entry in settings.collections.values())}:
        if recipe:
            find_recipe(recipe, known)


def _schedules(name: str, entry: Scheduled) -> list[CronSchedule]:
    try:
        return [CronSchedule(cron=entry.cron, timezone=entry.timezone)] if entry.cron else []
    except ValidationError as error:
        [key, *_], _ = first_problem(error)
        example = 'five fields, such as "0 2 * * *"' if key == "cron" else 'a name such as "Europe/Stockholm"'
        raise InputError(
            f"collections.{name}.{key} in {FILE}: {getattr(entry, key)!r} is not valid; give {example}"
        ) from None


def _add_nightly(runner: Runner, name: str, entry: Scheduled, settings: Settings) -> UUID:
    intake = Intake.model_validate(entry.model_dump(include=set(Intake.model_fields)) | {"collection": name})
    parameters: dict[str, Intake | Settings] = {"intake": intake, "settings": settings}
    return _add(
        runner, nightly, name, parameters, schedules=_schedules(name, entry), concurrency_limit=_ALONE
    )


def _add(
    runner: Runner, flow: Any, name: str, parameters: dict[str, Intake | Settings], **options: Any
) -> UUID:
    plain = {key: value.model_dump(mode="json", exclude_defaults=True) for key, value in parameters.items()}
    options |= {"parameters": plain, "entrypoint_type": EntrypointType.MODULE_PATH}
    return cast(UUID, runner.add_flow(flow, name, **options))


def _stop_other_schedules(workspace: str, served: list[UUID]) -> None:
    """A collection that has left the file would otherwise gather late runs that nobody starts."""
    with get_client(sync_client=True) as client:
        for old in client.read_deployments(flow_filter=FlowFilter(name=FlowFilterName(any_=[nightly.name]))):
            ours = (old.parameters.get("settings") or {}).get("workspace") == workspace
            if ours and old.id not in served and not old.work_pool_name:
                client.pause_deployment(old.id)


@contextmanager
def _server(host: str, port: int) -> Iterator[tuple[str, Path | None]]:
    """The API's address, and the file of its login if we made that up."""
    settings = get_current_settings()
    if settings.api.url:
        with configured_server(settings.api.url) as url:
            yield url, None
        return
    login = settings.server.api.auth_string or settings.api.auth_string
    reached_at = "127.0.0.1" if host == "0.0.0.0" else host
    if not login and not is_loopback(host):
        raise InputError(
            f"whoever reaches {host} could run programs as you; "
            "set PREFECT_SERVER_API_AUTH_STRING=NAME:PASSWORD"
        )
    if is_listening(port, reached_at):
        raise InputError(
            f"port {port} is taken; give another --port, or set PREFECT_API_URL to the server there"
        )
    defaults = {
        "PREFECT_SERVER_UI_API_URL": "/api",
        # Prefect would copy its pages into site-packages, which may be read-only.
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(settings.home / "ui"),
        # Prefect would let any web page in the user's browser read the API.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": f"http://{reached_at}:{port}",
        # A lease that is held in memory dies with the server, and its slot is then never freed.
        "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
    }
    environment = {name: os.environ.get(name, value) for name, value in defaults.items()}
    # Other users of this machine can reach the port, and whoever can edit a deployment can run programs.
    environment["PREFECT_SERVER_API_AUTH_STRING"] = login.get_secret_value() if login else kept_login(port)
    command = [sys.executable, "-P", "-m", "prefect", "server", "start"]
    command += ["--host", host, "--port", str(port)]
    with own_server(command, reached_at, port, environment) as url:
        yield url, None if login else login_file(port)
