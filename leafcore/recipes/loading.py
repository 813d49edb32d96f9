"""Recipes by name or from a TOML file, which may extend a built-in one."""

import re
import tomllib
from pathlib import Path
from typing import Any

from leafcore.errors import RecipeError, suggest
from leafcore.recipes.candidates import list_candidates
from leafcore.recipes.recipe import Recipe, RecipeInput, parse_recipe

_BUILT_IN = Path(__file__).parent


def built_in_recipes() -> list[str]:
    """Their names, in order."""
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def load_recipe(recipe: RecipeInput) -> Recipe:
    """A built-in recipe by name, or a user's by the path of its TOML file. RecipeError names a wrong key.

    >>> recipe = load_recipe("diruberto2014")
    >>> recipe.size, len(recipe.columns)
    (400, 138)
    """
    if isinstance(recipe, Recipe):
        return recipe
    path = _BUILT_IN / f"{recipe}.toml" if recipe in built_in_recipes() else Path(recipe)
    if not path.is_file():
        if path.suffix.lower() == ".toml":
            raise RecipeError(f"{recipe}: no such recipe file; check the path")
        raise RecipeError(f"no recipe {str(recipe)!r}: {suggest(str(recipe), built_in_recipes())}")
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if "extends" in document:
            document = _extend(document)
        name = re.sub(r"[^A-Za-z0-9_.]+", "-", path.stem).strip("-_.") or "recipe"
        loaded = parse_recipe({"name": name} | document)
        if path.parent != _BUILT_IN:
            # Now, and not after hours of ingesting. Classifiers are slow to import, so ours are spared it.
            list_candidates(loaded.training, [*loaded.training.classifiers, *loaded.training.grids])
        return loaded
    except OSError as error:
        raise RecipeError(f"{recipe}: cannot be read: {error.strerror}") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise RecipeError(f"{recipe}: not valid TOML in UTF-8: {error}") from error
    except RecipeError as error:
        raise RecipeError(f"{recipe}: {error}") from error


def _extend(document: dict[str, Any]) -> dict[str, Any]:
    """Lay a document over the built-in recipe that it extends. A descriptor set to false is left out."""
    parent = str(document.pop("extends"))
    if parent not in built_in_recipes():
        raise RecipeError(f"extends: there is no built-in {parent!r}; {suggest(parent, built_in_recipes())}")
    base = {key: value for key, value in load_recipe(parent).document.items() if key != "name"}
    merged: dict[str, Any] = _merged(base, document)
    if isinstance(descriptors := merged["descriptors"], dict):
        dropped = {key for key in base["descriptors"] if descriptors[key] is False}
        merged["descriptors"] = {key: table for key, table in descriptors.items() if key not in dropped}
    return merged


def _merged(base: Any, change: Any) -> Any:
    """Tables merge key by key, unless they name different methods."""
    if not (isinstance(base, dict) and isinstance(change, dict)):
        return change
    if "method" in base and change.get("method", base["method"]) != base["method"]:
        return change
    return base | {key: _merged(base.get(key), value) for key, value in change.items()}
