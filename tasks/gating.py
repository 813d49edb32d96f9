"""Gathers what the gate needs to compare a new model with the one in production."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafcore.arrays import Array
from leafcore.errors import ModelError
from leafcore.gate import Decision, Lineage, Opinions, Record, decide
from tasks.catalogue import snapshot
from tasks.cluster import Cluster
from tasks.features import FeatureStore
from tasks.identification import Asking, identify_stored
from tasks.ingestion import describe
from tasks.registry import Version
from tasks.training import Trained
from tasks.workspace import Workspace

_RANKS = ("predicted", "second", "third")


def judge(
    workspace: Workspace,
    cluster: Cluster,
    trained: Trained,
    present: Version | None,
    tolerance: float,
    image_timeout: float,
) -> Decision:
    if present is None:
        return Decision(True, "it is the first model")
    try:
        model, before = present.load(), present.manifest()
    except ModelError as error:
        return Decision(False, f"it cannot be compared with production, as {error}")
    after = trained.manifest
    earlier = _positions(after["sha256"], before["sha256"])
    images, store = _catalogue_rows(workspace, after), FeatureStore(workspace, model.recipe)
    added = images.filter(earlier < 0)
    if model.recipe.fingerprint != trained.card["fingerprint"]:
        describe(
            cluster,
            store,
            added.drop_columns("batch").filter(pc.field("source").is_valid()),
            image_timeout,
            lambda _: None,
        )
    keys = after["key"].filter(earlier < 0)
    answers = identify_stored(cluster, store, Asking(present, top=len(_RANKS)), keys)
    lineage = Lineage(
        after["source"].to_numpy(),
        earlier,
        np.unique(images["batch"].fill_null(0).to_numpy(), return_inverse=True)[1],
        _opinions(
            _with_ranks(answers).take(pc.index_in(keys, answers["key"].combine_chunks())), model.species
        ),
    )
    records = _record(before, model.species), _record(after, trained.card["species"])
    return decide(*records, lineage, trained.card["selection"]["synonyms"] or {}, tolerance)


def _catalogue_rows(workspace: Workspace, manifest: pa.Table) -> pa.Table:
    """For each training image, its catalogue row and the `batch`, or ingest, that brought its label."""
    with snapshot(workspace) as current:
        rows = current.query(
            """SELECT DISTINCT ON (source) catalogue.*, greatest(catalogue.sequence, labelled) AS batch
               FROM catalogue LEFT JOIN (
                   SELECT collection, path, max(sequence) AS labelled FROM labels GROUP BY ALL
               ) USING (collection, path) ORDER BY source, batch"""
        )
    return rows.take(pc.index_in(manifest["source"], rows["source"].combine_chunks()))


def _with_ranks(answers: pa.Table) -> pa.Table:
    """Add a manifest's columns for the ranking. A model of two species has no third."""
    top = pc.list_slice(answers["top"], 0, len(_RANKS), return_fixed_size_list=True)
    for place, name in enumerate(_RANKS):
        answers = answers.append_column(name, pc.struct_field(pc.list_element(top, place), "species"))
    return answers


def _record(manifest: pa.Table, species: list[str]) -> Record:
    labels = _positions(manifest["label"], pa.chunked_array([species]))
    return Record(species, labels, manifest["group"].to_numpy(), _opinions(manifest, species))


def _opinions(rows: pa.Table, species: list[str]) -> Opinions:
    ranked = np.column_stack([_positions(rows[name], pa.chunked_array([species])) for name in _RANKS])
    return Opinions(ranked, *(rows[name].fill_null(0).to_numpy() for name in ("confidence", "familiarity")))


def _positions(values: pa.ChunkedArray, among: pa.ChunkedArray) -> Array:
    """Where each value is, or -1."""
    found: Array = pc.index_in(values, among.combine_chunks()).fill_null(-1).to_numpy()
    return found
