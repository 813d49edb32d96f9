"""What the stages of one flow run share."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import PurePath

from distributed import Client
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run

from leafflow.monitoring.artifacts import show
from leafflow.monitoring.meter import Meter
from leafflow.settings import Intake, Settings
from leafflow_tasks.cluster.connection import Cluster
from leafflow_tasks.storage.access import using_sources
from leafflow_tasks.storage.retries import patience
from leafflow_tasks.store.mending import mend
from leafflow_tasks.store.workspace import Workspace


@dataclass(frozen=True)
class Context:
    settings: Settings
    workspace: Workspace
    cluster: Cluster


@contextmanager
def open_context(settings: Settings, workspace: Workspace) -> Iterator[Context]:
    with closing(Meter()) as meter, patience(settings.patience), using_sources(settings.access):
        mend(workspace)
        cluster = Cluster(
            workspace, settings.scheduler, settings.workers, settings.patience, meter, _show_cluster
        )
        with closing(cluster):
            yield Context(settings, workspace, cluster)


def stage[**Arguments, Result](
    name: str,
    function: Callable[Arguments, Result],
    *arguments: Arguments.args,
    **options: Arguments.kwargs,
) -> Result:
    """Call `function` as a Prefect task. Its arguments and result are hidden: Prefect would search them."""
    results: list[Result] = []

    @task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False)
    def run_stage() -> None:
        results.append(function(*arguments, **options))

    run_stage()
    return results.pop()


def _show_cluster(client: Client) -> None:
    threads = client.nthreads()
    size = f"{len(threads)} workers with {sum(threads.values())} threads."
    show(
        "dask",
        "cluster",
        "Dask cluster",
        size,
        f"Dashboard, while the run lasts: <{client.dashboard_link}>",
    )


def named_for_source() -> str:
    """A run's name, such as `ingest swedish`."""
    intake = Intake.model_validate(flow_run.parameters["intake"], extra="ignore")
    name = intake.collection or PurePath(intake.source).name
    return f"{str(flow_run.flow_name).removeprefix('leafflow-')} {name}".replace("{", "(").replace("}", ")")
