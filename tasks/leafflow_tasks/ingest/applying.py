"""Brings a collection's features and catalogue up to date."""

from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.errors import ServiceError
from leafflow_tasks.cluster.connection import Cluster, Task
from leafflow_tasks.extract.describing import describe
from leafflow_tasks.extract.outcomes import OUTCOME
from leafflow_tasks.ingest.changes import Changes
from leafflow_tasks.storage.delta import AppendOnlyTable
from leafflow_tasks.storage.uris import stored
from leafflow_tasks.store.catalogue import catalogue_table, labels_table
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.features import FeatureStore
from leafflow_tasks.store.parts import append_parts
from leafflow_tasks.store.schemas import FORGOTTEN
from leafflow_tasks.store.sheets import readings_table
from leafflow_tasks.store.workspace import Workspace

_WORST_KEPT = 100
_MISSING = pc.field("missing").is_valid() & pc.field("missing")


@dataclass
class Applied:
    """`worst` has the OUTCOME rows of lowest quality. Those that `vanished` were gone before their turn.

    `several` has the first few rows with several leaves, and `without_plant` the first few sources that
    failed although they can be shown.
    """

    processed: int = 0
    vanished: int = 0
    failed: list[dict[str, str]] = field(default_factory=list)
    worst: pa.Table = field(default_factory=OUTCOME.empty_table)
    several: pa.Table = field(default_factory=OUTCOME.empty_table)
    without_plant: list[str] = field(default_factory=list)


def apply_changes(
    workspace: Workspace, cluster: Cluster, collection: Collection, changes: Changes, image_timeout: float
) -> Applied:
    """Bring the features and the catalogue up to date."""
    store, catalogue = FeatureStore(workspace, collection.parsed_recipe), catalogue_table(workspace)
    constants = {
        "collection": collection.name,
        "fingerprint": store.recipe.fingerprint,
        "sequence": changes.sequence,
    }
    applied = Applied()

    def record_outcomes(outcomes: pa.Table) -> None:
        # One that is missing counts as removed only once a listing of the source says so.
        present = outcomes.filter(~_MISSING)
        if len(present) < len(outcomes) and not stored(collection.source).children():
            raise ServiceError(
                f"{collection.source} has gone since it was listed; restore it, then run again"
            )
        append_parts(catalogue, [present], removed=False, **constants)
        applied.vanished += len(outcomes) - len(present)
        applied.failed += (
            present.filter(pc.field("reason") != FORGOTTEN).select(["source", "reason"]).to_pylist()
        )
        applied.without_plant += present["source"].filter(present["no_plant"])[:_WORST_KEPT].to_pylist()
        applied.without_plant = sorted(applied.without_plant)[:_WORST_KEPT]
        rated = pa.concat_tables([applied.worst, present.filter(pc.field("quality").is_valid())])
        order = pc.sort_indices(rated, [("quality", "ascending"), ("path", "ascending")])
        applied.worst = rated.take(order[:_WORST_KEPT])
        several = pa.concat_tables([applied.several, present.filter(pc.field("leaves") > 1)])
        applied.several = several.take(pc.sort_indices(several["path"])[:_WORST_KEPT])

    applied.processed = describe(
        cluster, store, changes.fresh, image_timeout, record_outcomes, reads_sheets=collection.has_sheets
    )
    append_parts(catalogue, changes.gone.parts(), removed=True, **constants)
    return applied


def start_merging(
    workspace: Workspace, cluster: Cluster, collection: Collection, applied: Applied
) -> list[Task]:
    """If the cluster is running anyway, as it is after new features, it merges while the flow goes on."""
    if not applied.processed:
        return []
    tables = [FeatureStore(workspace, collection.parsed_recipe).table, *_listing_tables(workspace)]
    tables += [readings_table(workspace)] if collection.has_sheets else []
    return [cluster.submit(_merge_each, tables)]


def finish_merging(workspace: Workspace, cluster: Cluster, started: list[Task]) -> None:
    """Wait for what `start_merging` began, or else merge here."""
    if started:
        cluster.gather(started, "Merging small files")
    else:
        _merge_each(_listing_tables(workspace))


def _listing_tables(workspace: Workspace) -> list[AppendOnlyTable]:
    return [catalogue_table(workspace), labels_table(workspace)]


def _merge_each(tables: list[AppendOnlyTable]) -> None:
    """As one task, so that the other workers are free to draw the report."""
    for table in tables:
        table.merge_small_files()
