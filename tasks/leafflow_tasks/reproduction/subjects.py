"""The labelled images of the experiments. They belong to no collection, so `train` never sees them."""

import posixpath
import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.errors import InputError
from leafcore.images.decoding import Picture, decode
from leafcore.recipes import Recipe
from leafcore.segmentation.whole_frame import WholeFrame
from leafflow_tasks.cluster.connection import Cluster
from leafflow_tasks.extract.describing import describe_unlisted
from leafflow_tasks.ingest.listing import list_sources
from leafflow_tasks.labels.classes import Selection
from leafflow_tasks.labels.folders import Folders
from leafflow_tasks.labels.tables import read_labels
from leafflow_tasks.reproduction.datasets import Dataset, official_species, recognise
from leafflow_tasks.reproduction.experiments import Publication
from leafflow_tasks.storage.uris import locate, stored
from leafflow_tasks.store.features import FeatureStore
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.rows import completed, rows_matching
from leafflow_tasks.train.training_set import TrainingSet, build_training_set

_MOST_MISSED = 0.1
_LABELS = pa.schema(
    dict.fromkeys(["label", "collection", "specimen", "gathering", "occurrence_id"], pa.string())
)


@dataclass(frozen=True)
class Labelled:
    """LISTING rows of the images that have a species, a row of `labels` for each, and how many have none.

    `download` is the data set whose official file names gave the species, if they did.
    """

    images: pa.Table
    labels: pa.Table
    unlabelled: int
    download: str | None


@dataclass(frozen=True)
class Described:
    """An OUTCOME row per image. `departure` tells the reader if the paper's segmentation was replaced."""

    store: FeatureStore
    outcomes: pa.Table
    departure: str | None = None

    @property
    def without_leaf(self) -> int:
        return len(self.outcomes.filter(self.outcomes["no_plant"]))


@dataclass(frozen=True)
class Subjects:
    """`sample` is one of the images. `failed` has the `source` and `reason` of those with no features.

    `notes` are what a reader must know before trusting the figures.
    """

    store: FeatureStore
    data: TrainingSet
    dataset: Dataset
    sample: Picture
    failed: list[dict[str, str]]
    unlabelled: int
    notes: list[str]


def list_labelled(source: str, table: str | None) -> Labelled:
    """The images of a source whose species a table, their folder or an official file name gives."""
    images = list_sources([source], None).images
    root = f"{locate(source)}/"
    paths = [uri.removeprefix(root) for uri in images["source"].to_pylist()]
    download, rows = (None, _from_table(table, paths)) if table else _from_names(paths)
    labels = completed(rows, _LABELS, collection="")
    if pc.count_distinct(labels["label"]).as_py() < 2:
        raise InputError(
            f"{source} holds fewer than two labelled species; give a folder per species, --labels, or the "
            "official Flavia or Swedish download with no other images in it"
        )
    labelled = labels["label"].is_valid()
    return Labelled(images.filter(labelled), labels.filter(labelled), labels["label"].null_count, download)


def describe_subjects(
    cluster: Cluster, workspace: Workspace, paper: Publication, images: pa.Table, image_timeout: float
) -> Described:
    """By the paper's recipe. Its threshold suits one kind of background; on others, ours finds the leaves."""

    def described_by(recipe: Recipe, departure: str | None = None) -> Described:
        store = FeatureStore(workspace, recipe)
        return Described(store, describe_unlisted(cluster, store, images, image_timeout), departure)

    published = described_by(paper.recipe())
    missed = published.without_leaf
    if missed <= _MOST_MISSED * len(images) or isinstance(published.store.recipe.segmenter, WholeFrame):
        return published
    replaced = described_by(
        paper.recipe(segmentation={"method": "plain"}),
        f"The paper's threshold finds no leaf in {missed:,} of {len(images):,} images, so all were segmented "
        "by leafflow's method for plain backgrounds instead.",
    )
    return replaced if replaced.without_leaf < missed / 2 else published


def gather_subjects(labelled: Labelled, described: Described, max_failed_share: float) -> Subjects:
    """The described images as a training set. Raises InputError if too many have failed."""
    store, outcomes, labels = described.store, described.outcomes, labelled.labels
    failed = outcomes.filter(pc.field("reason").is_valid()).select(["source", "reason"]).to_pylist()
    if len(failed) > max_failed_share * len(outcomes) or len(failed) == len(outcomes):
        raise InputError(
            f"the method of {store.recipe.name} fails on {len(failed):,} of {len(outcomes):,} images. "
            f"The first is {failed[0]['source']}: {failed[0]['reason']}"
        )
    columns = {name: outcomes[name] for name in ("source", "sha256", "key")}
    images = pa.table(columns | dict(zip(labels.column_names, labels.columns, strict=True)))
    images = images.filter(outcomes["reason"].is_null())
    data = build_training_set(images, store, Selection([], min_specimens=2))
    sample = decode(stored(data.images["source"][0].as_py()).read(), store.recipe.size)
    dataset = recognise(outcomes["source"].to_pylist(), data.species, sample.original_size)
    notes = [described.departure] if described.departure else []
    if labelled.download:
        notes.append(
            f"The species come from the file names, read as those of the {labelled.download} download."
        )
    return Subjects(store, data, dataset, sample, failed, labelled.unlabelled, notes)


def _from_names(paths: list[str]) -> tuple[str | None, pa.Table]:
    folders = [posixpath.dirname(path) for path in paths]
    # The downloads unpack into one folder, or into leaf1 to leaf15. Any other folders are the user's word.
    telling = {name for name in map(posixpath.basename, folders) if not re.fullmatch(r"leaf\d+", name)}
    if len(telling) <= 1 and (official := official_species(paths)):
        return official[0], pa.table({"label": official[1]})
    classes = Folders(paths, "auto", {}).classes
    return None, pa.table({"label": pa.array(list(map(classes.get, folders)), pa.string())})


def _from_table(table: str, paths: list[str]) -> pa.Table:
    rows = read_labels(locate(table).uri, paths, None).rows
    rows = rows_matching(pa.array(paths), rows["image"], rows)
    return rows.append_column("label", pc.if_else(rows["certain"], rows["species"], None))
