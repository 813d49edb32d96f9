"""The labelled images of the experiments. They belong to no collection, so `train` never sees them."""

import posixpath
import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.errors import InputError
from leafcore.images import Picture, decode
from leafcore.taxa import folder_class
from tasks.catalogue import completed
from tasks.features import FeatureStore
from tasks.labels.store import read_labels
from tasks.reproduction.datasets import Dataset, official_species, recognise
from tasks.sources import list_sources
from tasks.storage import locate, stored
from tasks.training_set import Selection, TrainingSet, assemble

_LABELS = pa.schema(
    dict.fromkeys(["label", "collection", "specimen", "gathering", "occurrence_id"], pa.string())
)


@dataclass(frozen=True)
class Subjects:
    """`sample` is one of the images. `failed` has the `source` and `reason` of those with no features."""

    data: TrainingSet
    dataset: Dataset
    sample: Picture
    failed: list[dict[str, str]]


def list_labelled(source: str, table: str | None) -> tuple[pa.Table, pa.Table]:
    """The LISTING rows of the images that have a species, and a row of labels for each."""
    images = list_sources([source], None)
    root = f"{locate(source)}/"
    paths = [uri.removeprefix(root) for uri in images["source"].to_pylist()]
    rows = _from_table(table, paths) if table else pa.table({"label": _from_names(paths)})
    labels = completed(rows, _LABELS, collection="")
    if pc.count_distinct(labels["label"]).as_py() < 2:
        raise InputError(
            f"{source} holds fewer than two labelled species; give a folder per species, --labels, or the "
            "official Flavia or Swedish download"
        )
    labelled = labels["label"].is_valid()
    return images.filter(labelled), labels.filter(labelled)


def gather_subjects(
    store: FeatureStore, outcomes: pa.Table, labels: pa.Table, max_failed_share: float
) -> Subjects:
    """`outcomes` are those of describing the images of `list_labelled`, in the same order."""
    failed = outcomes.filter(pc.field("reason").is_valid()).select(["source", "reason"]).to_pylist()
    if len(failed) > max_failed_share * len(outcomes) or len(failed) == len(outcomes):
        raise InputError(
            f"the method of {store.recipe.name} fails on {len(failed):,} of {len(outcomes):,} images. "
            f"The first is {failed[0]['source']}: {failed[0]['reason']}"
        )
    columns = {name: outcomes[name] for name in ("source", "sha256", "key")}
    images = pa.table(columns | dict(zip(labels.column_names, labels.columns, strict=True)))
    images = images.filter(outcomes["reason"].is_null())
    data = assemble(images, store, Selection([], min_specimens=2))
    sample = decode(stored(data.images["source"][0].as_py()).read(), store.recipe.size)
    dataset = recognise(outcomes["source"].to_pylist(), data.species, sample.original_size)
    return Subjects(data, dataset, sample, failed)


def _from_names(paths: list[str]) -> list[str | None]:
    folders = [posixpath.basename(posixpath.dirname(path)) for path in paths]
    # The downloads unpack into one folder, or into leaf1 to leaf15. Any other folders are the user's word.
    telling = {folder for folder in folders if not re.fullmatch(r"leaf\d+", folder)}
    if len(telling) <= 1 and (official := official_species(paths)):
        return list(official[1])
    classes = {folder: folder_class(folder) if folder.strip() else None for folder in set(folders)}
    return [classes[folder] for folder in folders]


def _from_table(table: str, paths: list[str]) -> pa.Table:
    rows = read_labels(locate(table).uri, paths, None).rows
    rows = rows.take(pc.index_in(pa.array(paths), rows["image"].combine_chunks()))
    return rows.append_column("label", pc.if_else(rows["certain"], rows["species"], None))
