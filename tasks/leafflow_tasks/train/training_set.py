"""Which images a model learns from, under which class, and which of them must share a fold."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from leafcore.arrays import Array, Mask
from leafcore.errors import TrainingError
from leafcore.images.copies import near_duplicates
from leafcore.sampling import assign_folds
from leafcore.training.splits import FOLDS, Rows
from leafflow_tasks.cluster.connection import Cluster
from leafflow_tasks.extract.describing import describe
from leafflow_tasks.labels.classes import Selection, labelled_images, within_collection
from leafflow_tasks.labels.copies import near_copies
from leafflow_tasks.store.catalogue import snapshot
from leafflow_tasks.store.features import FeatureStore, key_array
from leafflow_tasks.store.signatures import read_signatures
from leafflow_tasks.tables.rows import positions_in, without


@dataclass(frozen=True)
class TrainingSet:
    """`images` has `source`, `sha256`, `key` and `label`, in the order of `rows`."""

    images: pa.Table
    rows: Rows
    species: list[str]
    left_out: dict[str, Any]
    families: dict[str, str]

    @property
    def digest(self) -> str:
        """Changes when the images, their labels or their folds do, but not when a file is renamed."""
        parts = key_array(self.images["key"]), self.rows.labels.astype("<i8"), self.rows.folds.astype("<i8")
        return hashlib.sha256(
            json.dumps(self.species).encode() + b"".join(p.tobytes() for p in parts)
        ).hexdigest()


def select_training_set(
    cluster: Cluster, store: FeatureStore, selection: Selection, image_timeout: float
) -> TrainingSet:
    """The labelled images as they are now. Those ingested with another recipe are described first."""
    with snapshot(store.workspace) as current:
        copies = near_copies(store.workspace, current, selection.collections, thorough=True, cluster=cluster)
        images = labelled_images(store.workspace, current, selection)
    others = images.filter(
        ~pc.field("fingerprint").isin(store.recipe.fingerprints) & pc.field("label").is_valid()
    )
    describe(cluster, store, others, image_timeout)
    return build_training_set(images, store, selection, copies)


def build_training_set(
    images: pa.Table, store: FeatureStore, selection: Selection, copies: pa.Table | None = None
) -> TrainingSet:
    """From `labelled_images` to one row per distinct image, with its group and fold.

    `copies` are `near_copies`, which are searched for if they are not given.
    """
    labelled = without(images, images["label"].is_null().to_numpy())
    if not len(labelled):
        raise TrainingError(
            f"none of the {len(images):,} images has a certain {selection.rank} to learn; put them in a "
            "folder per species, ingest them with --labels or --folder-labels, "
            "or give the --rank of their names"
        )
    described = _are_described(store, key_array(labelled["key"]))
    labelled = without(labelled, ~described)
    names = sorted(labelled["label"].unique().to_pylist())
    classes = positions_in(labelled["label"], pa.array(names, pa.string()))
    original = _first(_codes(labelled["sha256"]))
    disputed = classes != classes[original]
    if "in_conflict" in labelled.column_names:
        disputed |= labelled["in_conflict"].to_numpy()
    conflicting = np.isin(original, original[disputed])
    distinct = (original == np.arange(len(original))) & ~conflicting
    kept = np.flatnonzero(distinct)
    if copies is None:
        keys = key_array(labelled["key"])[kept]
        similar = kept[near_duplicates(read_signatures(store.workspace, store.recipe.fingerprints, keys))]
    else:
        ends = np.column_stack([positions_in(side, labelled["sha256"]) for side in copies.columns])
        similar = ends[(ends >= 0).all(axis=1)]
    groups = _groups(labelled, similar)

    pairs = np.unique(groups[kept].astype(np.int64) * len(names) + classes[kept])
    specimens = np.bincount(pairs % len(names), minlength=len(names))
    usable = specimens >= selection.min_specimens
    species = [names[code] for code in np.flatnonzero(usable)]
    if len(species) < 2:
        raise TrainingError(
            f"training needs at least two classes with {selection.min_specimens} independent specimens each, "
            f"and has {len(species)} ({', '.join(species) or 'none'}), besides {len(names) - len(species)} "
            "with fewer; ingest more labelled images"
        )
    kept = kept[usable[classes[kept]]]
    labels, groups = (np.unique(codes[kept], return_inverse=True)[1] for codes in (classes, groups))
    needed = ["source", "sha256", "key", "label", "label_family", "held_out"]
    chosen = labelled.select([name for name in needed if name in labelled.column_names]).take(kept)
    left_out = {
        "unlabelled": len(images) - len(described),
        "not_measurable": int((~described).sum()),
        "conflicting": int(conflicting.sum()),
        "copies": int((~distinct & ~conflicting).sum()),
        "rare_species": [
            {"species": names[code], "specimens": int(specimens[code])}
            for code in np.flatnonzero(~usable & (specimens > 0))
        ],
    }
    rows = Rows(labels, groups, _folds(chosen, labels, groups, selection), selection.seed)
    described_by = chosen.select(["source", "sha256", "key", "label"])
    return TrainingSet(described_by, rows, species, left_out, _families(chosen))


def _are_described(store: FeatureStore, keys: Array) -> Mask:
    distinct, inverse = np.unique(keys, return_inverse=True)
    described = np.zeros(len(distinct), bool)
    for rows in store.files_holding(distinct).values():
        described[rows] = True
    return described[inverse]


def _families(images: pa.Table) -> dict[str, str]:
    """The family that most images of each class have."""
    if "label_family" not in images.column_names:
        return {}
    counts = images.select(["label", "label_family"]).drop_null().group_by(["label", "label_family"])
    order = [(column, "ascending") for column in ("label", "count_all", "label_family")]
    rows = counts.aggregate([([], "count_all")]).sort_by(order).to_pylist()
    return {row["label"]: row["label_family"] for row in rows}


def _codes(column: pa.Array | pa.ChunkedArray) -> Array:
    """An integer per distinct value, and -1 for null."""
    return positions_in(column, column.unique().drop_null())


def _first(codes: Array) -> Array:
    """For each row, the first row with its code. A null is alone."""
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.where(codes < 0, np.arange(len(codes)), first[inverse])


def _groups(images: pa.Table, similar: Array) -> Array:
    """Rows are one group if any chain of shared content, specimen, gathering or likeness joins them."""
    own = np.arange(len(images))
    # Two collections may well both have a specimen 1, but under one name it may be one sheet scanned twice.
    shared = [
        within_collection(images, "specimen"),
        images["sha256"],
        images["gathering"],
        images["occurrence_id"],
    ]
    if "catalog_number" in images.column_names:
        shared.append(pc.binary_join_element_wise(images["label"], images["catalog_number"], "/"))
    links = np.concatenate([similar, *(np.column_stack([own, _first(_codes(column))]) for column in shared)])
    graph = coo_array((np.ones(len(links), bool), tuple(links.T)), shape=(len(own), len(own)))
    groups: Array = connected_components(graph, directed=False)[1]
    return groups


def _folds(images: pa.Table, labels: Array, groups: Array, selection: Selection) -> Array:
    if not selection.hold_out:
        return assign_folds(labels, groups, FOLDS, selection.seed)
    values = _codes(images["held_out"])
    if len(np.unique(values)) < 2:
        raise TrainingError(f"all images have the same {selection.hold_out}, so none can be held out by it")
    return assign_folds(np.zeros_like(labels), values, FOLDS, selection.seed)
