"""The identify flow: for collections, which are described on the cluster and whose features are kept."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
from prefect import flow

from leafflow.context import Context, open_context, stage
from leafflow.monitoring.images import show_identifications
from leafflow.queries import query_for
from leafflow.settings import Settings, load_settings
from leafflow_tasks.extract.describing import describe_unlisted
from leafflow_tasks.identify.answering import Query, answers_for, as_asked
from leafflow_tasks.identify.stored import identify_stored
from leafflow_tasks.ingest.listing import list_sources
from leafflow_tasks.reports.answers import identifications_page
from leafflow_tasks.store.answers import record_answers
from leafflow_tasks.store.features import FeatureStore
from leafflow_tasks.store.registry import Registry
from leafflow_tasks.store.workspace import Workspace


@dataclass(frozen=True)
class Answered:
    """`answers` has the columns of `store.answers.ANSWER`."""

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
        version = Registry(context.workspace).resolve_or_open(settings.model)
        query = query_for(version, settings, top, similar)
        store = FeatureStore(context.workspace, stage("Verify the model", version.load).recipe)
        listing = stage("List images", list_sources, sources, masks)
        images = stage(
            "Describe images",
            describe_unlisted,
            context.cluster,
            store,
            listing.images,
            settings.image_timeout,
        )
        return answer_stages(context, store, query, images, listing.unnameable)


def answer_stages(
    context: Context, store: FeatureStore, query: Query, images: pa.Table, unnameable: Sequence[str] = ()
) -> Answered:
    """Answer for catalogue rows whose features are stored, and keep and show the answers."""
    keyed = stage("Identify", identify_stored, context.cluster, store, query, images["key"])
    answers = answers_for(images, keyed, unnameable)
    stage(
        "Store the answers", record_answers, context.workspace, answers, query.version, query.checklist_digest
    )
    answers = as_asked(answers, query)
    report = context.workspace.new_report("identifications")
    report.write(stage("Write the report", identifications_page, query.version, answers))
    show_identifications(query.version, answers, report.uri, context.settings.desk_url)
    return Answered(answers, report.uri)
