"""The traits flow."""

from typing import Literal

from prefect import flow

from leafflow.context import open_context, stage
from leafflow.settings import Settings, load_settings
from leafflow_tasks.export.scales import Scale
from leafflow_tasks.export.traits import measure_collections, write_traits
from leafflow_tasks.store.collections import named_collections
from leafflow_tasks.store.workspace import Workspace


@flow(name="leafflow-traits", flow_run_name="traits", persist_result=False)
def traits(
    file: str,
    scale: Scale,
    form: Literal["plain", "dwc"] = "plain",
    collections: list[str] | None = None,
    settings: Settings | None = None,
) -> int:
    """Measure every leaf of the collections, and write the table. Returns its number of leaves."""
    settings = settings or load_settings()
    with open_context(settings, Workspace.open(settings.workspace)) as context:
        chosen = named_collections(context.workspace, collections)
        rows = stage("Measure leaves", measure_collections, context.workspace, context.cluster, chosen, scale)
        stage("Write the table", write_traits, rows, file, form)
        return int(len(rows) - rows["piece"].null_count)
