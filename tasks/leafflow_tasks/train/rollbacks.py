"""Keeps what a person has rolled back from being promoted again."""

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.errors import ModelError
from leafcore.training.gate import Decision
from leafflow_tasks.store.registry import Version
from leafflow_tasks.train.fitting import Trained


def check_rollbacks(trained: Trained, withdrawn: list[tuple[Version, Version]]) -> Decision | None:
    """Hold a model that has everything in which a withdrawn version differed from the one restored."""
    for version, restored in withdrawn:
        try:
            cause = _shared_cause(trained, version, restored)
        except ModelError:
            continue  # Its damage was the cause.
        if cause:
            return Decision(False, f"{version} was rolled back, and this model has {cause}")
    return None


def _shared_cause(trained: Trained, version: Version, restored: Version) -> str | None:
    now, then, before = map(_labels, (trained.manifest, version.manifest(), restored.manifest()))
    brought, dropped = (
        one.filter(pc.invert(pc.is_in(one, other))) for one, other in ((then, before), (before, then))
    )
    if len(brought) or len(dropped):
        kept = pc.all(pc.is_in(brought, now), min_count=0).as_py()
        still_without = not pc.any(pc.is_in(dropped, now), min_count=0).as_py()
        return f"the same {len(brought) or len(dropped):,} changed labels" if kept and still_without else None
    ours, its, earlier = (
        (card["classifier"], card["fingerprint"]) for card in (trained.card, version.card(), restored.card())
    )
    same_images = trained.card["data_digest"] == version.card()["data_digest"]
    return "the same classifier and recipe" if ours == its and (its != earlier or same_images) else None


def _labels(manifest: pa.Table) -> pa.Array:
    return pc.binary_join_element_wise(manifest["sha256"], manifest["label"], " ").combine_chunks()
