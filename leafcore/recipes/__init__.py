"""Recipes: which parts turn an image into features, and how a model is trained on them."""

from leafcore.recipes.loading import built_in_recipes, load_recipe
from leafcore.recipes.recipe import Recipe, RecipeInput, parse_recipe

__all__ = ["Recipe", "RecipeInput", "built_in_recipes", "load_recipe", "parse_recipe"]
