"""The reproduce flow: a paper's experiments on a labelled source."""

from typing import Annotated, Any

from prefect import flow
from pydantic import Field

from leafflow.context import open_context, stage
from leafflow.monitoring.reproduction import show_reproduction
from leafflow.settings import Settings, load_settings
from leafflow_tasks.reproduction import RUNS, find_publication
from leafflow_tasks.reproduction.report import write_report
from leafflow_tasks.reproduction.schedule import run_experiments
from leafflow_tasks.reproduction.subjects import describe_subjects, gather_subjects, list_labelled
from leafflow_tasks.store.workspace import Workspace


@flow(name="leafflow-reproduce", flow_run_name="reproduce", persist_result=False)
def reproduce(
    paper: str,
    source: str,
    quick: bool = False,
    runs: Annotated[int, Field(ge=1)] = RUNS,
    labels: str | None = None,
    settings: Settings | None = None,
) -> dict[str, Any]:
    """Run a paper's experiments, or with `quick` its headline table. Training never sees these images."""
    settings, method = settings or load_settings(), find_publication(paper)
    experiments = (method.headline,) if quick else method.experiments
    seeds = range(settings.seed, settings.seed + runs)
    labelled = stage("List images", list_labelled, source, labels)
    with open_context(settings, Workspace.create(settings.workspace)) as context:
        cluster, workspace, timeout = context.cluster, context.workspace, settings.image_timeout
        described = stage(
            "Describe images", describe_subjects, cluster, workspace, method, labelled.images, timeout
        )
        subjects = stage("Group images", gather_subjects, labelled, described, settings.max_failed_share)
        outcomes = stage(
            "Run the experiments", run_experiments, cluster, method, experiments, subjects, seeds
        )
    result = stage("Write the report", write_report, method, experiments, subjects, outcomes)
    show_reproduction(result)
    return result
