"""A built-in recipe that has changed since a collection remembered it."""

from leafcore.recipes import load_recipe, parse_recipe
from leafflow_tasks.store.collections import Collection, choose_recipe

TODAY = load_recipe("leaf")
EARLIER = parse_recipe(TODAY.document | {"size": 640})


def ingested(name, recipe):
    return Collection(name, f"/{name}", recipe.document, fingerprints=[recipe.fingerprint])


def test_its_name_means_the_earlier_edition_while_only_that_has_features():
    recipe, names = choose_recipe("leaf", [ingested("old", EARLIER)])
    assert (recipe.fingerprint, names) == (EARLIER.fingerprint, ["old"])


def test_a_collection_of_the_earlier_edition_is_not_left_out_of_training():
    others = [ingested("old", EARLIER), ingested("new", TODAY), ingested("wood", load_recipe("sandalwood"))]
    recipe, names = choose_recipe("leaf", others)
    assert (recipe.fingerprint, names) == (TODAY.fingerprint, ["old", "new"])
