"""Which images a model learns from, under which class, and which of them must share a fold."""

import hashlib
import json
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
from leafcore.taxa import is_family, parse_name
from tasks.catalogue import Snapshot
from tasks.features import FeatureStore, key_array, positions
from tasks.labels.user_columns import stored_column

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
        """SELECT * EXCLUDE (extra, verbatim, licence) FROM images
           WHERE reason IS NULL AND list_contains($names, collection) ORDER BY sha256, source""",
        names=selection.collections,
    )
    # Herbaria differ on Aceraceae or Sapindaceae, but a genus must not be split between two classes.
    families = current.query(
        """SELECT genus, first(family ORDER BY uses DESC, family) AS family
           FROM (SELECT genus, family, count(*) AS uses FROM labels
                 WHERE genus NOT NULL AND family NOT NULL AND list_contains($names, collection) GROUP BY ALL)
           GROUP BY genus""",
        names=selection.collections,
    )
    family_of = {row["genus"]: row["family"] for row in families.to_pylist()}
    ranks = ["name", "species", "genus", "family", "certain"]
    taxa = list(zip(*(images[column].to_pylist() for column in ranks), strict=True))
    classes = {taxon: _class_of(selection, family_of, *taxon[:4]) for taxon in set(taxa) if taxon[4]}
    images = images.append_column("label", pa.array(map(classes.get, taxa), pa.string()))
    if not selection.hold_out:
        return images
    values = stored_column(current, selection.collections, selection.hold_out)
    found = pc.index_in(_within_collection(images, "path"), _within_collection(values, "path"))
    return images.append_column("held_out", pc.utf8_lower(values["value"]).take(found))


def assemble(images: pa.Table, store: FeatureStore, selection: Selection) -> TrainingSet:
    """From `labelled_images` to one row per distinct image, with its group and fold."""
    labelled = images.filter(pc.field("label").is_valid())
    if not len(labelled):
        raise TrainingError(
            f"none of the {len(images):,} images has a certain {selection.rank} to learn; put them in a "
            "folder per species, ingest them with --labels, or give the --rank of their names"
        )
    signatures, described = _signatures(store, key_array(labelled["key"]))
    labelled, signatures = labelled.filter(described), signatures[described]
    names = sorted(labelled["label"].unique().to_pylist())
    classes = pc.index_in(labelled["label"], pa.array(names, pa.string())).to_numpy()
    original = _first(_codes(labelled["sha256"]))
    conflicting = np.isin(original, original[classes != classes[original]])
    distinct = (original == np.arange(len(original))) & ~conflicting
    kept = np.flatnonzero(distinct)
    similar = kept[near_duplicates(signatures[kept])] if len(kept) else np.empty((0, 2), int)
    groups = _groups(labelled, similar)

    pairs = np.unique(np.column_stack([classes[kept], groups[kept]]), axis=0)
    specimens = np.bincount(pairs[:, 0], minlength=len(names))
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
    chosen = labelled.take(kept)
    left_out = {
        "unlabelled": len(images) - len(described),
        "not_measurable": int((~described).sum()),
        "conflicting": int(conflicting.sum()),
        "copies": int((~distinct & ~conflicting).sum()),
        "rare_species": [
            {"species": names[code], "specimens": int(specimens[code])} for code in np.flatnonzero(~usable)
        ],
    }
    rows = Rows(labels, groups, _folds(chosen, labels, groups, selection), selection.seed)
    return TrainingSet(chosen.select(["source", "sha256", "key", "label"]), rows, species, left_out)


def _class_of(
    selection: Selection,
    family_of: dict[str | None, str],
    name: str | None,
    species: str | None,
    genus: str | None,
    family: str | None,
) -> str | None:
    synonyms = selection.synonyms or {}
    if accepted := synonyms.get(name or "") or synonyms.get(species or ""):
        taxon = parse_name(accepted)
        # A folder's class, such as `Acer`, has no species of its own.
        species, genus = taxon.species or (accepted if species == name else None), taxon.genus
        family = accepted if is_family(accepted) else family
    genus = synonyms.get(genus or "", genus)
    label = {"species": species, "genus": genus, "family": family_of.get(genus, family)}[selection.rank]
    return synonyms.get(label or "", label)


def _signatures(store: FeatureStore, keys: Array) -> tuple[Array, Array]:
    """Each key's signature, and whether the store has it at all."""
    distinct, inverse = np.unique(keys, return_inverse=True)
    signatures, stored = np.zeros((len(distinct), SIGNATURE_BYTES), np.uint8), np.zeros(len(distinct), bool)
    for _, batch in store.table.scan(["key", "signature"]):
        found = positions(distinct, key_array(batch["key"]))
        values = np.frombuffer(b"".join(batch["signature"].to_pylist()), np.uint8).reshape(
            -1, SIGNATURE_BYTES
        )
        signatures[found[found >= 0]], stored[found[found >= 0]] = values[found >= 0], True
    return signatures[inverse], stored[inverse]


def _codes(column: pa.Array | pa.ChunkedArray) -> Array:
    """An integer per distinct value, and -1 for null."""
    codes: Array = pc.index_in(column, column.unique(), skip_nulls=True).fill_null(-1).to_numpy()
    return codes


def _first(codes: Array) -> Array:
    """For each row, the first row with its code. A null is alone."""
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.where(codes < 0, np.arange(len(codes)), first[inverse])


def _within_collection(images: pa.Table, column: str) -> pa.Array:
    return pc.binary_join_element_wise(images["collection"], images[column], "/").combine_chunks()


def _groups(images: pa.Table, similar: Array) -> Array:
    """Rows are one group if any chain of shared content, specimen, gathering or likeness joins them."""
    own = np.arange(len(images))
    # Two collections may well both have a specimen 1, but under one name it may be one sheet scanned twice.
    shared = [
        _within_collection(images, "specimen"),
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
