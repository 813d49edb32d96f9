"""The hashes of images that `forget` has erased, so that no later run stores them again."""

import re
from collections.abc import Iterable

from leafflow_tasks.store.workspace import Workspace


def forgotten_hashes(workspace: Workspace) -> frozenset[str]:
    names = (workspace.root / "forgotten").children()
    return frozenset(name for name in names if re.fullmatch(r"[0-9a-f]{64}", name))


def is_forgotten(workspace: Workspace, sha256: str) -> bool:
    return (workspace.root / f"forgotten/{sha256}").entry() is not None


def mark_forgotten(workspace: Workspace, hashes: Iterable[str]) -> None:
    for sha256 in hashes:
        (workspace.root / f"forgotten/{sha256}").write(b"")


def unmark_forgotten(workspace: Workspace, hashes: Iterable[str]) -> None:
    for sha256 in hashes:
        (workspace.root / f"forgotten/{sha256}").remove()
