"""Keeps what a person has rolled back from being promoted again."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.errors import ModelError
from leafcore.training.gate import Decision
from leafflow_tasks.store.registry import Version
from leafflow_tasks.tables.rows import rows_matching, value_counts
from leafflow_tasks.train.fitting import Trained

_UNDONE = 0.1
_LABELS = ["sha256", "label"]


def check_rollbacks(trained: Trained, withdrawn: list[tuple[Version, Version]]) -> Decision | None:
    """Hold a model that still differs from the restored version as a withdrawn one did."""
    for version, restored in withdrawn:
        try:
            cause = _shared_cause(trained, version, restored)
        except ModelError:
            continue  # Its damage was the cause.
        if cause:
            return Decision(False, f"{version} was rolled back, and this model has {cause}")
    return None


def _shared_cause(trained: Trained, version: Version, restored: Version) -> str | None:
    now, then, before = trained.manifest, version.manifest(_LABELS), restored.manifest(_LABELS)
    brought = then.filter(pc.not_equal(_labels(then, before), then["label"]).fill_null(True))
    dropped = before.filter(_labels(before, then).is_null())
    if not len(brought) and not len(dropped):
        return _same_method(trained, version, restored)
    today = _labels(brought, now)
    if pc.any(pc.not_equal(today, brought["label"])).as_py():
        return None  # Someone has put a label right.
    kept, known = Counter(value_counts(today.drop_null())), value_counts(before["label"])
    for label, count in value_counts(brought["label"]).items():
        if label not in known and 2 * kept[label] > count:
            return f"the same new class {label}"
    # One image that is deleted or saved again is no change of heart.
    changes, undone = len(brought) + len(dropped), today.null_count + len(_labels(dropped, now).drop_null())
    return "the same changes to the labels" if undone < min(changes, max(2, _UNDONE * changes)) else None


def _same_method(trained: Trained, version: Version, restored: Version) -> str | None:
    ours, its, earlier = (
        (card["classifier"], card["fingerprint"]) for card in (trained.card, version.card(), restored.card())
    )
    same_images = trained.card["data_digest"] == version.card()["data_digest"]
    return "the same classifier and recipe" if ours == its and (its != earlier or same_images) else None


def _labels(images: pa.Table, manifest: pa.Table) -> pa.ChunkedArray:
    """What the manifest calls each of the images, or null."""
    return rows_matching(images["sha256"], manifest["sha256"], manifest["label"])
