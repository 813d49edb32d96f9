"""Keeps what a person has rolled back from being promoted again."""

from collections import Counter

import pyarrow as pa

from leafcore.errors import ModelError
from leafcore.training.gate import Decision
from leafflow_tasks.store.registry import Version
from leafflow_tasks.train.fitting import Trained

_UNDONE = 0.1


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
    now, then, before = map(_labels, (trained.manifest, version.manifest(), restored.manifest()))
    brought = {image: label for image, label in then.items() if before.get(image) != label}
    dropped = before.keys() - then.keys()
    if not brought and not dropped:
        return _same_method(trained, version, restored)
    if any(now.get(image, label) != label for image, label in brought.items()):
        return None  # Someone has put a label right.
    kept = Counter(label for image, label in brought.items() if image in now)
    known = set(before.values())
    for label, count in Counter(brought.values()).items():
        if label not in known and 2 * kept[label] > count:
            return f"the same new class {label}"
    # One image that is deleted or saved again is no change of heart.
    changes, undone = len(brought) + len(dropped), len(brought) - kept.total() + len(dropped & now.keys())
    return "the same changes to the labels" if undone < min(changes, max(2, _UNDONE * changes)) else None


def _same_method(trained: Trained, version: Version, restored: Version) -> str | None:
    ours, its, earlier = (
        (card["classifier"], card["fingerprint"]) for card in (trained.card, version.card(), restored.card())
    )
    same_images = trained.card["data_digest"] == version.card()["data_digest"]
    return "the same classifier and recipe" if ours == its and (its != earlier or same_images) else None


def _labels(manifest: pa.Table) -> dict[str, str]:
    return dict(zip(manifest["sha256"].to_pylist(), manifest["label"].to_pylist(), strict=True))
