"""The single leaves of sheets as pictures, in a folder for each species, ready to be ingested as leaves."""

import hashlib
import json
from collections import Counter
from contextlib import suppress
from string import ascii_lowercase

import pyarrow as pa

from leafcore.errors import InputError
from leafflow_tasks.export.file_names import file_name
from leafflow_tasks.labels.conflicts import find_conflicts
from leafflow_tasks.storage.location import Location
from leafflow_tasks.storage.uris import locate
from leafflow_tasks.store.catalogue import snapshot
from leafflow_tasks.store.collections import Collection, all_collections, with_peers
from leafflow_tasks.store.sheets import leaves_table, stage_leaves
from leafflow_tasks.store.workspace import Workspace

_UNDETERMINED = "undetermined"
_INDEX = ".leafflow-leaves.json"
# An ingest takes files that differ by these for views of one specimen, and so keeps them in one fold.
_SUFFIXES = (*ascii_lowercase, *map(str, range(27, 100)))


def check_cutout_folder(workspace: Workspace, folder: str) -> Location:
    """Raises InputError unless cut-outs can be written there with no harm to anything else."""
    target = locate(folder)
    for collection in all_collections(workspace):
        inside = f"{target.uri}/".startswith(f"{collection.source}/")
        if inside and (collection.has_sheets or target.uri != collection.source):
            raise InputError(
                f"{target} is in the collection {collection.name!r}; give --images another folder"
            )
    if target.entry() or ((present := target.children()) and _INDEX not in present):
        raise InputError(f"{target} holds other things; give --images a new or empty folder")
    return target


def export_cutouts(
    workspace: Workspace, collections: list[Collection], synonyms: dict[str, str] | None, folder: str
) -> int:
    """Returns how many. Those of an earlier export to the folder go, so that none stays under an old name."""
    target = check_cutout_folder(workspace, folder)
    planned = _plan(workspace, collections, synonyms)
    index = {
        name: {"source": source, "leaf": number}
        for of_collection in planned
        for source, names in of_collection.values()
        for number, name in enumerate(names, 1)
    }
    earlier = {}
    with suppress(FileNotFoundError):
        earlier = json.loads((target / _INDEX).read())
    # All that may be there is listed first, in case this is cut short.
    (target / _INDEX).write(json.dumps(earlier | index, indent=1).encode())
    for name in earlier.keys() - index.keys():
        if name == "/".join(map(file_name, name.split("/"))):
            (target / name).remove()
    for collection, of_collection in zip(collections, planned, strict=True):
        for _, rows in leaves_table(workspace, collection.parsed_recipe).scan_singly(["key", "cutouts"]):
            for key, cutouts in zip(rows["key"].to_pylist(), rows["cutouts"], strict=True):
                for name, cutout in zip(
                    of_collection.pop(key, ("", []))[1], cutouts.as_py() or (), strict=False
                ):
                    (target / name).write(cutout)
    (target / _INDEX).write(json.dumps(index, indent=1).encode())
    return len(index)


def _plan(
    workspace: Workspace, collections: list[Collection], synonyms: dict[str, str] | None
) -> list[dict[str, tuple[str, list[str]]]]:
    """For each collection, by a sheet's key: its source, and the paths of its leaves."""
    planned: list[dict[str, tuple[str, list[str]]]] = []
    taken, seen = Counter[tuple[str, str]](), set[str]()
    stems: dict[tuple[str, str], str] = {}
    for sheets in _sheets(workspace, collections, synonyms):
        planned.append({})
        for sheet in sheets.to_pylist():
            if sheet["key"] in seen:
                continue
            seen.add(sheet["key"])
            group = file_name(sheet["species"] or _UNDETERMINED), sheet["plant"]
            # The digits tell namesakes apart, and a suffix counts only after a digit.
            digits = int(hashlib.sha256(sheet["plant"].encode()).hexdigest(), 16) % 10**8
            name = sheet["catalog_number"] or sheet["source"].rpartition("/")[2].rpartition(".")[0]
            stem = stems.setdefault(group, f"{group[0]}/{file_name(name)}-{digits:08}")
            suffixes = _SUFFIXES[taken[group] :][: sheet["leaves"]]
            taken[group] += len(suffixes)
            planned[-1][sheet["key"]] = sheet["source"], [f"{stem}_{suffix}.jpg" for suffix in suffixes]
    return planned


def _sheets(
    workspace: Workspace, collections: list[Collection], synonyms: dict[str, str] | None
) -> list[pa.Table]:
    """A `plant` is a gathering, else a specimen, else a sheet. A name in doubt or conflict is none."""
    names, tables = [collection.name for collection in collections], []
    with snapshot(workspace) as current:
        conflicts = find_conflicts(workspace, current, with_peers(workspace, names), synonyms)
        for collection in collections:
            stage_leaves(workspace, current, collection.parsed_recipe)
            sheets = current.query(
                """SELECT key, source, catalog_number, len(leaves) AS leaves,
                          coalesce(gathering, collection || '/' || specimen, sha256) AS plant,
                          if(certain AND sha256 NOT IN (SELECT sha256 FROM conflicts WHERE open),
                             species, NULL) AS species
                   FROM images JOIN found_leaves USING (key)
                   WHERE collection = $name AND len(leaves) > 0 ORDER BY species NULLS LAST, source""",
                conflicts=conflicts,
                name=collection.name,
            )
            tables.append(sheets)
    return tables
