"""Which collection an ingest means, and with which settings."""

from dataclasses import dataclass, replace

from leafflow_tasks.ingest.moves import check_same_images, find_moved, follow
from leafflow_tasks.storage.location import Location
from leafflow_tasks.storage.uris import locate
from leafflow_tasks.store.collections import (
    DEFAULT_RECIPE,
    Collection,
    FolderLabels,
    all_collections,
    check_name,
    find_recipe,
    new_name,
)
from leafflow_tasks.store.workspace import Workspace


@dataclass(frozen=True)
class Settled:
    """`added` is a table to lay over the collection's own. `moved_from` is where its images were before."""

    collection: Collection
    added: str | None
    moved_from: str | None


def settle_collection(
    workspace: Workspace,
    source: Location,
    name: str | None = None,
    recipe: str | None = None,
    labels: str | list[str] | None = None,
    pattern: str | None = None,
    masks: str | None = None,
    folder_labels: FolderLabels | None = None,
) -> Settled:
    """What is None stays as remembered, and "" forgets it. A list of `labels` is all the tables there are."""
    known = all_collections(workspace)
    earlier = _meant(workspace, source, name, known)
    chosen = find_recipe(recipe or DEFAULT_RECIPE, known) if recipe or not earlier else earlier.parsed_recipe
    if earlier is None:
        collection = Collection(name or new_name(source, known), source.uri, chosen.document, is_new=True)
    else:
        collection = follow(earlier, source, workspace)
    added = None
    if labels and isinstance(labels, str):
        added = locate(labels).uri
    elif labels is not None:
        tables = list(dict.fromkeys(locate(table).uri for table in labels if table))
        collection = replace(collection, tables=tables, earlier_labels=None)
    collection = replace(
        collection,
        recipe=chosen.document,
        masks=collection.masks if masks is None else locate(masks).uri if masks else None,
        pattern=collection.pattern if pattern is None else pattern or None,
        folder_labels=folder_labels or collection.folder_labels,
        fingerprints=list(dict.fromkeys([*collection.fingerprints, chosen.fingerprint])),
        workspace=workspace.root.uri,
    )
    return Settled(collection, added, earlier.source if earlier and earlier.source != source.uri else None)


def _meant(
    workspace: Workspace, source: Location, name: str | None, known: list[Collection]
) -> Collection | None:
    if name is None:
        there = next((other for other in known if other.source == source.uri), None)
        return there or find_moved(workspace, source, known)
    check_name(name, "collection")
    named = next((other for other in known if other.name.lower() == name.lower()), None)
    if named and named.source != source.uri:
        check_same_images(workspace, source, named)
    return named
