"""Which images a model learns from, under which class, and which of them must share a fold."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from leafcore.arrays import Array
from leafcore.classifiers.choice import FOLDS
from leafcore.classifiers.trials import Rows
from leafcore.duplicates import SIGNATURE_BYTES, near_duplicates
from leafcore.errors import TrainingError
from leafcore.sampling import assign_folds
from leafcore.taxa import parse_name
from tasks.catalogue import Snapshot
from tasks.features import FeatureStore, key_array, positions
from tasks.labels.user_columns import column_values

Rank = Literal["species", "genus", "family"]


@dataclass(frozen=True)
class Selection:
    """How labels become classes and folds. It is part of a model's lineage."""

    collections: list[str]
    rank: Rank = "species"
    synonyms: dict[str, str] | None = None
    hold_out: str | None = None
    min_specimens: int = 3
    seed: int = 0


@dataclass(frozen=True)
class TrainingSet:
    """`images` has `source`, `sha256`, `key` and `label`, in the order of `rows`."""

    images: pa.Table
    rows: Rows
    species: list[str]
    left_out: dict[str, Any]

    @property
    def digest(self) -> str:
        """Changes when the images, their labels or their folds do, but not when a file is renamed."""
        parts = key_array(self.images["key"]), self.rows.labels.astype("<i8"), self.rows.folds.astype("<i8")
        return hashlib.sha256(
            json.dumps(self.species).encode() + b"".join(p.tobytes() for p in parts)
        ).hexdigest()


def labelled_images(current: Snapshot, selection: Selection) -> pa.Table:
    """Every usable image of the collections, with its `label` at the rank, or null."""
    images = current.query(
        f"""SELECT {"*" if selection.hold_out else "* EXCLUDE (extra)"} FROM images
            WHERE reason IS NULL AND list_contains($collections, collection) ORDER BY sha256, source""",
        collections=selection.collections,
    )
    ranks = ["name", "species", "genus", "family", "certain"]
    taxa = list(zip(*(images[column].to_pylist() for column in ranks), strict=True))
    classes = {taxon: _class_of(selection, *taxon) for taxon in set(taxa)}
    return images.append_column("label", pa.array([classes[taxon] for taxon in taxa], pa.string()))


def assemble(images: pa.Table, store: FeatureStore, selection: Selection) -> TrainingSet:
    """From `labelled_images` to one row per distinct image, with its group and fold."""
    labelled = images.filter(pc.field("label").is_valid())
    if not len(labelled):
        raise TrainingError(
            f"none of the {len(images):,} images has a {selection.rank} to learn; put them in a folder per "
            "species, or ingest them with --labels"
        )
    signatures, described = _signatures(store, key_array(labelled["key"]))
    labelled, signatures = labelled.filter(described), signatures[described]
    content, classes = _codes(labelled["sha256"]), _codes(labelled["label"])
    conflicting = np.isin(content, content[classes != classes[_first(content)]])
    distinct = (_first(content) == np.arange(len(content))) & ~conflicting
    kept = np.flatnonzero(distinct)
    similar = kept[near_duplicates(signatures[kept])] if len(kept) else np.empty((0, 2), int)
    groups = _groups(labelled, similar)

    names = np.array(labelled["label"].to_pylist(), object)
    specimens = Counter(name for name, _ in set(zip(names[kept], groups[kept].tolist(), strict=True)))
    rare = {name: specimens[name] for name in sorted(set(names)) if specimens[name] < selection.min_specimens}
    species = sorted(set(specimens) - set(rare))
    if len(species) < 2:
        raise TrainingError(
            f"training needs at least two species with {selection.min_specimens} specimens each, and has "
            f"{len(species)} ({', '.join(species) or 'none'}), besides {len(rare)} with fewer; ingest more labelled images"
        )
    code = {name: index for index, name in enumerate(species)}
    kept = kept[[name in code for name in names[kept]]]
    labels, groups = (
        np.array([code[name] for name in names[kept]]),
        np.unique(groups[kept], return_inverse=True)[1],
    )
    chosen = labelled.take(kept)
    left_out = {
        "unlabelled": len(images) - len(described),
        "not_measurable": int((~described).sum()),
        "conflicting": int(conflicting.sum()),
        "copies": int((~distinct & ~conflicting).sum()),
        "rare_species": [{"species": name, "specimens": count} for name, count in rare.items()],
    }
    rows = Rows(labels, groups, _folds(chosen, labels, groups, selection), selection.seed)
    return TrainingSet(chosen.select(["source", "sha256", "key", "label"]), rows, species, left_out)


def _class_of(
    selection: Selection,
    name: str | None,
    species: str | None,
    genus: str | None,
    family: str | None,
    certain: bool | None,
) -> str | None:
    synonyms = selection.synonyms or {}
    if accepted := synonyms.get(name or "") or synonyms.get(species or ""):
        taxon = parse_name(accepted)
        species, genus = taxon.species or (species and accepted), taxon.genus
    if not certain:
        return None
    label = {"species": species, "genus": genus, "family": family}[selection.rank]
    return synonyms.get(label, label) if label and selection.rank != "species" else label or None


def _signatures(store: FeatureStore, keys: Array) -> tuple[Array, Array]:
    """Each key's signature, and whether the store has it at all."""
    distinct, inverse = np.unique(keys, return_inverse=True)
    signatures, stored = np.zeros((len(distinct), SIGNATURE_BYTES), np.uint8), np.zeros(len(distinct), bool)
    for batch in store.table.dataset().to_batches(columns=["key", "signature"]):
        found = positions(distinct, key_array(batch["key"]))
        values = np.frombuffer(b"".join(batch["signature"].to_pylist()), np.uint8).reshape(
            -1, SIGNATURE_BYTES
        )
        signatures[found[found >= 0]], stored[found[found >= 0]] = values[found >= 0], True
    return signatures[inverse], stored[inverse]


def _codes(column: pa.ChunkedArray) -> Array:
    """An integer per distinct value, and -1 for null."""
    codes: Array = column.combine_chunks().dictionary_encode().indices.fill_null(-1).to_numpy()
    return codes


def _first(codes: Array) -> Array:
    """For each row, the first row with its code. A null is alone."""
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.where(codes < 0, np.arange(len(codes)), first[inverse])


def _groups(images: pa.Table, similar: Array) -> Array:
    """Rows are one group if any chain of shared content, specimen, gathering or likeness joins them."""
    own = np.arange(len(images))
    # Two collections may well both have a specimen 1.
    specimen = pc.binary_join_element_wise(images["collection"], images["specimen"], "/")
    shared = specimen, images["sha256"], images["gathering"], images["occurrence_id"]
    links = np.concatenate([similar, *(np.column_stack([own, _first(_codes(column))]) for column in shared)])
    graph = coo_array((np.ones(len(links), bool), tuple(links.T)), shape=(len(own), len(own)))
    groups: Array = connected_components(graph, directed=False)[1]
    return groups


def _folds(images: pa.Table, labels: Array, groups: Array, selection: Selection) -> Array:
    if not selection.hold_out:
        return assign_folds(labels, groups, FOLDS, selection.seed)
    values = _codes(pa.chunked_array([column_values(images, selection.hold_out)], pa.string()))
    if len(np.unique(values)) < 2:
        raise TrainingError(f"all images have the same {selection.hold_out}, so none can be held out by it")
    return assign_folds(np.zeros_like(labels), values, FOLDS, selection.seed)
