"""The reproduce flow: a paper's experiments on a labelled source."""

from typing import Annotated, Any

from prefect import flow
from pydantic import Field

from flows.artifacts import announce, show, table, text
from flows.context import open_context, stage
from flows.settings import Settings, load_settings
from tasks.reproduction import RUNS, find_paper
from tasks.reproduction.comparison import HEADINGS, as_cells
from tasks.reproduction.report import write_report
from tasks.reproduction.schedule import run_tables
from tasks.reproduction.subjects import describe_subjects, gather_subjects, list_labelled
from tasks.workspace import Workspace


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
    settings, method = settings or load_settings(), find_paper(paper)
    tables = (method.headline,) if quick else method.tables
    seeds = range(settings.seed, settings.seed + runs)
    labelled = stage("List images", list_labelled, source, labels)
    with open_context(settings, Workspace.create(settings.workspace)) as context:
        cluster, workspace, timeout = context.cluster, context.workspace, settings.image_timeout
        described = stage(
            "Describe images", describe_subjects, cluster, workspace, method, labelled.images, timeout
        )
        subjects = stage("Group images", gather_subjects, labelled, described, settings.max_failed_share)
        outcomes = stage("Run the experiments", run_tables, cluster, method, tables, subjects, seeds)
    result = stage("Write the report", write_report, method, tables, subjects, outcomes)
    _tell(result)
    return result


def _tell(result: dict[str, Any]) -> None:
    paper, rows = result["paper"], map(as_cells, result["results"])
    show(
        "reproduce",
        paper,
        f"Reproduction of {paper}",
        table(HEADINGS, rows),
        *map(text, result["notes"]),
        f"Report: {text(result['report'])}",
    )
    announce("reproduce.completed", "paper", paper, report=result["report"])
