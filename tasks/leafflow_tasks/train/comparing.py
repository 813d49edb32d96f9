"""Cross-validates on the cluster. Workers read the features from the store."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version

from leafcore.recipes.candidates import Candidate
from leafcore.training.choice import CrossValidation, cross_validate
from leafflow_tasks.cluster.connection import Cluster
from leafflow_tasks.cluster.stages import Stages
from leafflow_tasks.cluster.worker import code_digest
from leafflow_tasks.storage.location import Location
from leafflow_tasks.storage.memory import return_freed_memory
from leafflow_tasks.store.checkpoints import LostCheckpoint, checkpoint_folder
from leafflow_tasks.store.features import FeatureStore, key_array
from leafflow_tasks.train.partitions import StoredPartition, stored_partitions
from leafflow_tasks.train.training_set import TrainingSet

_ATTEMPTS = 3


@dataclass(frozen=True)
class Comparison:
    """What is to be compared, on what. `checkpoints` is the same folder for as long as all that is."""

    data: TrainingSet
    partitions: list[StoredPartition]
    candidates: Sequence[Candidate]
    checkpoints: Location


def plan_comparison(store: FeatureStore, data: TrainingSet, candidates: Sequence[Candidate]) -> Comparison:
    return_freed_memory()
    partitions = stored_partitions(store, key_array(data.images["key"]))
    given = [code_digest(), version("numpy"), data.digest, data.rows.seed, store.recipe.document]
    given += [repr(candidates), [partition.files for partition in partitions]]
    digest = hashlib.sha256(json.dumps(given).encode() + data.rows.groups.tobytes())
    # A model names its examples.
    for some in data.images.select(["source"]).to_batches(10_000):
        digest.update("".join(some["source"].to_pylist()).encode())
    return Comparison(
        data, partitions, candidates, checkpoint_folder(store.workspace, digest.hexdigest()[:16])
    )


def compare(cluster: Cluster, comparison: Comparison, tell: Callable[[str], None]) -> CrossValidation:
    stages, partitions = Stages(cluster, comparison.checkpoints), comparison.partitions
    if stages.found:
        tell(f"Resuming an earlier training, which finished {stages.found:,} jobs.")
    training = partitions[0].store.recipe.training
    return cross_validate(partitions, comparison.data.rows, training, comparison.candidates, stages)


def again_if_checkpoints_go[Result](work: Callable[[], Result]) -> Result:
    """A training of the same images that ends meanwhile tidies away the checkpoints of both."""
    for _ in range(_ATTEMPTS - 1):
        try:
            return work()
        except LostCheckpoint:
            continue
    return work()
