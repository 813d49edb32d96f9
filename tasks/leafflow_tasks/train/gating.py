"""Gathers what the gate needs to compare a new model with the one in production."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafcore.arrays import Array, Mask
from leafcore.errors import ModelError
from leafcore.training.gate import Decision, Lineage, Opinions, Record, decide_promotion
from leafflow_tasks.cluster.connection import Cluster
from leafflow_tasks.extract.describing import describe
from leafflow_tasks.identify.answering import Query
from leafflow_tasks.identify.stored import identify_stored
from leafflow_tasks.labels.folder_names import dates_among, is_housekeeping
from leafflow_tasks.storage.memory import return_freed_memory
from leafflow_tasks.store.catalogue import lean_snapshot
from leafflow_tasks.store.features import FeatureStore
from leafflow_tasks.store.registry import Registry, Version
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.rows import positions_in, rows_matching, without
from leafflow_tasks.train.fitting import Trained
from leafflow_tasks.train.rollbacks import check_rollbacks

_RANKS = ("predicted", "second", "third")
_COMPARED = ["sha256", "label", "group", *_RANKS, "confidence", "familiarity"]


def judge(
    workspace: Workspace,
    cluster: Cluster,
    trained: Trained,
    present: Version | None,
    tolerance: float,
    image_timeout: float,
) -> Decision:
    """The gate's decision on a trained model, against the version that is `present` in production."""
    return_freed_memory()
    if present is None:
        return Decision(True, "it is the first model")
    try:
        cluster.result(cluster.submit(_check_it_loads, present))
        species, recipe, before = present.card()["species"], present.recipe(), present.manifest(_COMPARED)
    except ModelError as error:
        return Decision(False, f"it cannot be compared with production, as {error}")
    if held := check_rollbacks(trained, Registry(workspace).withdrawn(present.name)):
        return held
    # Format 1 took any folder for a class, and it is no loss to be rid of those.
    mistaken = {*filter(is_housekeeping, species), *dates_among(species)} - {*trained.card["species"]}
    if len(mistaken) == len(species):
        return Decision(True, "the production model's classes are folders that name no plant")
    before = without(before, positions_in(before["label"], pa.array(mistaken, pa.string())) >= 0)
    after, store = trained.manifest, FeatureStore(workspace, recipe)
    earlier = positions_in(after["sha256"], before["sha256"])
    undescribed = (earlier < 0) & (recipe.fingerprint != trained.card["fingerprint"])
    batches, added = _from_catalogue(workspace, after["source"], undescribed)
    if len(added):
        describe(cluster, store, added, image_timeout)
    keys = after["key"].filter(earlier < 0)
    answers = identify_stored(cluster, store, Query(present, top=len(_RANKS)), keys)
    lineage = Lineage(
        after["source"],
        earlier,
        batches,
        _opinions(rows_matching(keys, answers["key"], _with_ranks(answers)), species),
    )
    records = _record(before, species), _record(after, trained.card["species"])
    return decide_promotion(*records, lineage, trained.card["selection"]["synonyms"] or {}, tolerance)


def _check_it_loads(version: Version) -> None:
    """On a worker, since that runs the recipe's network, which the flow should not have to hold."""
    version.load_once()


def _from_catalogue(workspace: Workspace, sources: pa.ChunkedArray, wanted: Mask) -> tuple[Array, pa.Table]:
    """For each image the batch, or ingest, that brought its label; and the catalogue rows of the `wanted`."""
    with lean_snapshot(workspace) as current:
        batches = current.query(
            """SELECT source, min(greatest(catalogue.sequence, labelled)) AS batch
               FROM catalogue LEFT JOIN (
                   SELECT collection, path, max(sequence) AS labelled FROM label_rows GROUP BY ALL
               ) USING (collection, path) GROUP BY source"""
        )
        rows = current.query(
            """SELECT DISTINCT ON (source) * FROM catalogue SEMI JOIN wanted USING (source)
               ORDER BY source, sequence""",
            wanted=pa.table({"source": sources.filter(wanted)}),
        )
    batch = rows_matching(sources, batches["source"], batches["batch"]).fill_null(0).to_numpy()
    return np.unique(batch, return_inverse=True)[1], rows


def _with_ranks(answers: pa.Table) -> pa.Table:
    """Add a manifest's columns for the ranking. A model of two species has no third."""
    top = pc.list_slice(answers["top"], 0, len(_RANKS), return_fixed_size_list=True)
    for place, name in enumerate(_RANKS):
        answers = answers.append_column(name, pc.struct_field(pc.list_element(top, place), "species"))
    # A manifest's confidence is not lowered for what looks unknown.
    confidence = pc.struct_field(pc.list_element(top, 0), "probability")
    return answers.drop_columns("confidence").append_column("confidence", confidence)


def _record(manifest: pa.Table, species: list[str]) -> Record:
    labels = positions_in(manifest["label"], pa.chunked_array([species]))
    return Record(species, labels, manifest["group"].to_numpy(), _opinions(manifest, species))


def _opinions(rows: pa.Table, species: list[str]) -> Opinions:
    ranked = np.column_stack([positions_in(rows[name], pa.chunked_array([species])) for name in _RANKS])
    # In a very large collection only a sample has a familiarity. The other images do not count as strange.
    familiarity = np.where(ranked[:, 0] < 0, 0, rows["familiarity"].fill_null(1).to_numpy())
    return Opinions(ranked, rows["confidence"].fill_null(0).to_numpy(), familiarity)
