"""The identify flow: for collections, which are described on the cluster and whose features are kept."""

from dataclasses import dataclass

import pyarrow as pa
from prefect import flow

from flows.artifacts import announce, show, table, text
from flows.context import Context, open_context, stage
from flows.settings import Settings, load_settings
from tasks.answers import record_answers
from tasks.features import FeatureStore
from tasks.identification import Asking, answers_for, identify_stored
from tasks.ingestion import describe_unlisted
from tasks.registry import Registry
from tasks.reports.answers import identifications_page
from tasks.sources import list_sources
from tasks.workspace import Workspace


@dataclass(frozen=True)
class Answered:
    """`answers` has the columns of tasks.answers.ANSWER."""

    answers: pa.Table
    report: str


@flow(name="leafflow-identify", flow_run_name="identify", persist_result=False)
def identify(
    sources: list[str],
    masks: str | None = None,
    top: int = 5,
    similar: int = 3,
    settings: Settings | None = None,
) -> Answered:
    """Identify the images of folders or S3 prefixes. It adds nothing to what training sees."""
    settings = settings or load_settings()
    with open_context(settings, Workspace.open(settings.workspace)) as context:
        version = Registry(context.workspace).resolve(settings.model)
        store = FeatureStore(context.workspace, stage("Verify the model", version.load).recipe)
        listed = stage("List images", list_sources, sources, masks)
        images = stage(
            "Describe images", describe_unlisted, context.cluster, store, listed, settings.image_timeout
        )
        return answer_stages(context, store, Asking(version, top, similar, settings.keep_known), images)


def answer_stages(context: Context, store: FeatureStore, asking: Asking, images: pa.Table) -> Answered:
    """Answer for catalogue rows whose features are stored, and keep and show the answers."""
    answers = answers_for(
        images, stage("Identify", identify_stored, context.cluster, store, asking, images["key"])
    )
    stage("Store the answers", record_answers, context.workspace, answers, asking.version)
    report = context.workspace.new_report("identifications")
    report.write(stage("Write the report", identifications_page, asking.version, answers))
    counts = {row["values"]: row["counts"] for row in answers["status"].value_counts().to_pylist()}
    title = f"Identified by {text(asking.version)}"
    show(
        "identify",
        asking.version.name,
        title,
        table(list(counts), [list(counts.values())]),
        f"Report: {text(report)}",
    )
    announce("identify.completed", "model", asking.version.name, version=asking.version.number, **counts)
    return Answered(answers.drop_columns("sha256"), report.uri)
