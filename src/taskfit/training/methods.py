"""Reading a recipe of either method."""

from collections.abc import Sequence
from pathlib import Path

from taskfit.training.amal.recipe import Recipe
from taskfit.training.hypter.recipe import HypterRecipe
from taskfit.training.recipe_file import checked_recipe, read_override, read_tables


def read_recipe(path: Path, overrides: Sequence[str] = ()) -> Recipe | HypterRecipe:
    """One with an `adaptation` table trains a hypernetwork. `overrides` are `KEY=VALUE`."""
    tables = read_tables(path)
    changes, name = dict(map(read_override, overrides)), f"The recipe {path}"
    if tables.keys() & {"adaptation", "hypernetwork", "fine_tuning"}:
        return checked_recipe(HypterRecipe, tables, changes, name)
    return checked_recipe(Recipe, tables, changes, name)
