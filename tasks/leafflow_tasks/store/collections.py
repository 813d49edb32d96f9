"""Collections: named sources that remember their recipe and where their labels come from."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from leafcore.errors import InputError, suggest
from leafcore.recipes import Recipe, built_in_recipes, load_recipe, parse_recipe
from leafflow_tasks.storage.location import Location
from leafflow_tasks.store.workspace import Workspace

DEFAULT_RECIPE = "leaf"
# The demo's collection and model. Its drawn leaves never mix with real ones.
DEMO, SHEET_DEMO = DEMOS = "leafflow-demo", "leafflow-demo-sheets"

type FolderLabels = Literal["auto", "off"] | int
"""A number is the depth of the folders that are classes: 1 for those directly in the source."""


_ALL_EARLIER_LABELS = 2**62


@dataclass(frozen=True)
class Collection:
    """Each of the `tables` outranks those before it. It `is_new` until it is saved.

    Format 1 remembered only the last table. Labels that it stored up to the sequence `earlier_labels` lie
    beneath all the tables. `fingerprints` are those of every recipe that it was ingested with, and
    `workspace` is where that lay at the time.
    """

    name: str
    source: str
    recipe: dict[str, Any]
    tables: list[str] = field(default_factory=list)
    earlier_labels: int | None = None
    pattern: str | None = None
    masks: str | None = None
    folder_labels: FolderLabels = "auto"
    fingerprints: list[str] = field(default_factory=list)
    workspace: str | None = None
    is_new: bool = False

    @cached_property
    def parsed_recipe(self) -> Recipe:
        return parse_recipe(self.recipe)

    @property
    def has_sheets(self) -> bool:
        return bool(self.recipe["subject"] == "sheet")

    def was_ingested_with(self, recipe: Recipe) -> bool:
        return not set(self.fingerprints).isdisjoint(recipe.fingerprints)

    def uses(self, recipe: Recipe) -> bool:
        """Also if it remembers the built-in recipe of that name as another release had it."""
        return self.was_ingested_with(recipe) or (
            recipe.name in built_in_recipes() and recipe.name == self.recipe["name"]
        )

    def file(self, workspace: Workspace) -> Location:
        return _folder(workspace) / f"{self.name}.json"

    def save(self, workspace: Workspace) -> None:
        file = self.file(workspace)
        content = json.dumps({k: v for k, v in asdict(self).items() if k != "is_new"}, indent=1).encode()
        if not self.is_new:
            file.write(content)
        elif not file.create(content):
            if (other := json.loads(file.read())["source"]) != self.source:
                raise InputError(
                    f"an ingest of {other} has just taken the name {self.name!r}; give another --collection"
                )
            replace(self, is_new=False).save(workspace)


def all_collections(workspace: Workspace) -> list[Collection]:
    files = sorted(name for name in _folder(workspace).children() if name.endswith(".json"))
    return [_from_stored(json.loads((_folder(workspace) / name).read())) for name in files]


def _from_stored(stored: dict[str, Any]) -> Collection:
    if "tables" not in stored:
        # Format 1, whose `folder_labels` was the guess of its last ingest.
        table = stored.pop("labels")
        stored["folder_labels"] = "auto"
        if table:
            stored |= {"tables": [table], "earlier_labels": _ALL_EARLIER_LABELS}
    return Collection(**stored)


def named_collections(workspace: Workspace, names: list[str] | None) -> list[Collection]:
    """Those named, or all. All leaves out the demo, unless there is nothing else."""
    known = {collection.name: collection for collection in all_collections(workspace)}
    if not known:
        raise InputError(f"{workspace.root} holds no images yet; run `leafflow ingest SOURCE` first")
    for name in names or ():
        if name not in known:
            raise InputError(f"there is no collection {name!r}; {suggest(name, known)}")
    return [known[name] for name in dict.fromkeys(names or without_demos(list(known)))]


def sheet_collections(workspace: Workspace, names: list[str] | None) -> list[Collection]:
    """`named_collections` that hold herbarium sheets."""
    advice = "run `leafflow ingest SOURCE --recipe sheet` first"
    chosen = named_collections(workspace, names)
    if names and (others := [collection.name for collection in chosen if not collection.has_sheets]):
        raise InputError(f"the collection {others[0]!r} was not ingested as sheets; {advice}")
    sheets = [collection for collection in chosen if collection.has_sheets]
    if not (sheets := sheets or [other for other in all_collections(workspace) if other.has_sheets]):
        raise InputError(f"no collection holds herbarium sheets; {advice}")
    return sheets


def without_demos(names: Sequence[str]) -> list[str]:
    """The user's own collections or models. If there are none, the demo's leaves."""
    return [name for name in names if name not in DEMOS] or ([DEMO] if DEMO in names else list(names))


def choose_recipe(
    wanted: str | None, collections: list[Collection], named: bool = False
) -> tuple[Recipe, list[str]]:
    """The recipe to train or export with, and the names of the collections to use.

    Unless the user `named` them, they are those ingested with the recipe or, if none was, those that suit it.
    """
    if wanted:
        recipe = find_recipe(wanted, collections)
        if wanted in built_in_recipes() and not any(other.was_ingested_with(recipe) for other in collections):
            # Features stored under an earlier edition serve until an ingest names the recipe again.
            recipe = next((other.parsed_recipe for other in collections if other.uses(recipe)), recipe)
    else:
        documents = {collection.recipe["name"]: collection.recipe for collection in collections}
        if len(documents) > 1 and DEFAULT_RECIPE not in documents:
            raise InputError(
                f"the collections use several recipes; give --recipe, one of {', '.join(documents)}"
            )
        recipe = parse_recipe(documents.get(DEFAULT_RECIPE) or documents.popitem()[1])
    ingested = [collection for collection in collections if collection.uses(recipe)]
    suited = [collection for collection in collections if collection.recipe["subject"] == recipe.subject]
    if not ingested and not suited:
        raise InputError(
            f"no collection suits {recipe.name}; run `leafflow ingest SOURCE --recipe {wanted}` first"
        )
    return recipe, [collection.name for collection in (suited if named else ingested) or suited or ingested]


def recipe_and_peers(workspace: Workspace, collection: str) -> tuple[Recipe, list[str]]:
    """A collection's recipe, and all the collections that have been ingested with it."""
    recipe = named_collections(workspace, [collection])[0].parsed_recipe
    others = named_collections(workspace, [collection] if collection in DEMOS else None)
    return recipe, [other.name for other in others if other.uses(recipe)]


def with_peers(workspace: Workspace, collections: list[str]) -> list[str]:
    """These, and those whose labels may conflict with theirs: all, but for the demos."""
    if set(collections) <= set(DEMOS):
        return collections
    others = [other.name for other in all_collections(workspace) if other.name not in DEMOS]
    return list(dict.fromkeys([*collections, *others]))


def check_name(name: str, kind: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", name):
        raise InputError(f"{name!r} cannot name a {kind}; use letters, digits, '.', '_' and '-'")


def find_recipe(recipe: str, collections: list[Collection]) -> Recipe:
    """A built-in recipe, a TOML file, or the name of a user's recipe that a collection remembers."""
    for collection in collections if recipe not in built_in_recipes() else ():
        if collection.recipe["name"] == recipe:
            return collection.parsed_recipe
    return load_recipe(recipe)


def new_name(source: Location, known: list[Collection]) -> str:
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", source.name).strip("-._")[:80]
    taken = not name or any(other.name.lower() == name.lower() for other in known)
    return f"{name or 'images'}-{_digest(source.uri)[:6]}" if taken else name


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _folder(workspace: Workspace) -> Location:
    return workspace.root / "collections"
