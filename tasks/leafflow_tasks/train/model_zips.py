"""Models that leave a workspace as one zip, and enter another."""

import hashlib
import os
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa

from leafcore.errors import ModelError
from leafcore.model.files import CARD, CHECKSUMS, WEIGHTS, card_file, checksums_file
from leafcore.model.zips import zipped
from leafcore.weights_file import read_weights, write_weights
from leafflow_tasks.reports.model import card_page
from leafflow_tasks.storage.location import Location
from leafflow_tasks.store.collections import check_name
from leafflow_tasks.store.registry import MANIFEST, Registry, Version, manifest_file
from leafflow_tasks.store.workspace import Workspace

_KNOWN_FILE = re.compile(r"pipeline\.skops|training\.parquet|probes\.npz|probe-\d+\.png")
_NEEDED_COLUMNS = ["source", "sha256", "key", "label", "group", "predicted", "second", "third", "confidence"]
_NEEDED_COLUMNS += ["label_probability", "familiarity"]


def export_model(version: Version, file: Location) -> list[str]:
    """Write the zip. Returns the folders of pretrained networks that have to be sent along with it."""
    version.load()
    files, card, manifest = version.files(), version.card(), version.manifest()
    names = _bare_names(manifest["source"].to_pylist(), manifest["sha256"].to_pylist())
    weights = read_weights(files[WEIGHTS])
    shown = [names.get(source, "") for source in weights.gallery.sources.tobytes().decode().split("\0")]
    weights.gallery = replace(weights.gallery, sources=np.frombuffer("\0".join(shown).encode(), np.uint8))
    bare = pa.array([names[source] for source in manifest["source"].to_pylist()])
    manifest = manifest.set_column(manifest.column_names.index("source"), "source", bare)

    networks = []
    for settings in _networks_in_folders(card):
        networks.append(settings["model"])
        settings["model"] = f"./{PurePath(settings['model']).name}"
    # A collection may be named for its bucket, and the gate's reason may name files.
    card["selection"]["collections"] = []
    card["gate"] = _gate(True, "it was exported", moves=0)
    card.pop("imported", None)
    files |= {WEIGHTS: write_weights(weights), MANIFEST: manifest_file(manifest), CARD: card_file(card)}
    with file.writing() as stream:
        stream.write(zipped(files | {CHECKSUMS: checksums_file(files)}))
    return networks


def _bare_names(sources: list[str], hashes: list[str]) -> dict[str, str]:
    """Each source's file name. Those that repeat are told apart by their content."""
    names = [re.split(r"[/\\]", source)[-1] for source in sources]
    uses = Counter(names)
    return {
        source: name if uses[name] == 1 else f"{name} ({sha256[:8]})"
        for source, name, sha256 in zip(sources, names, hashes, strict=True)
    }


def _networks_in_folders(card: dict[str, Any]) -> list[dict[str, Any]]:
    """The settings of each pretrained network that does not come from the hub."""
    descriptors = card["recipe"]["descriptors"].values()
    return [it for it in descriptors if it["method"] == "embedding" and os.path.isdir(it.get("model", ""))]


def _gate(promote: bool, reason: str, moves: int) -> dict[str, Any]:
    return {"promote": promote, "reason": reason, "disputed": [], "moves": moves}


@dataclass(frozen=True)
class Imported:
    version: Version
    is_new: bool


def import_model(workspace_uri: str, given: Version, name: str | None) -> Imported:
    """Publish it as the next version of its name. It takes `production` only if no version has that."""
    model, name = given.load(), name or given.name
    check_name(name, "model")
    files = {file: content for file, content in given.files().items() if _KNOWN_FILE.fullmatch(file)}
    digest = hashlib.sha256(checksums_file(files)).hexdigest()
    card = model.card | {"name": name, "imported": {"model": str(given), "digest": digest}}
    for settings in _networks_in_folders(card):
        settings["model"] = os.path.abspath(settings["model"])
    try:
        manifest = given.manifest()
        manifest.select(_NEEDED_COLUMNS)
        card_page(card, manifest)
    except Exception as error:
        # Whatever fails here would fail in every later listing of the workspace's models.
        raise ModelError(
            f"{given.location} is refused: its card or its list of training images is incomplete ({error}); "
            "export it again"
        ) from error

    workspace = Workspace.create(workspace_uri)
    registry = Registry(workspace)
    for version in registry.versions(name):
        if version.card().get("imported", {}).get("digest") == digest:
            return Imported(version, is_new=False)
    moves = registry.moves(name)
    reason = "it was imported, and " + (
        "has not been compared with production" if moves else "is the first model"
    )
    card["gate"] = _gate(not moves, reason, moves)
    version = registry.publish(name, lambda number: files | {CARD: card_file(card | {"version": number})})
    if not moves:
        registry.promote_after(moves, version, reason)
    workspace.model_report(name, version.number).write(card_page(version.card(), manifest))
    return Imported(version, is_new=True)
