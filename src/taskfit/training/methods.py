"""The table of training methods. A new method is one folder beside this file, and one row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from taskfit.errors import TaskfitError, listing, suggestion
from taskfit.schema import Record
from taskfit.training.amal.recipe import Recipe
from taskfit.training.cloze.recipe import ClozeRecipe
from taskfit.training.hypter.recipe import HypterRecipe
from taskfit.training.questions.recipe import QuestionRecipe
from taskfit.training.recipe_file import check_recipe, read_override, read_tables
from taskfit.training.spans.recipe import SpanRecipe

if TYPE_CHECKING:
    from taskfit.training.job import Job, Outcome


@dataclass(frozen=True)
class Method:
    """One way to train a generator.

    Attributes:
        recipe: The model of its recipes. It imports no torch, so mistakes are reported at once.
        module: The module that has its `train(recipe, job) -> Outcome`.
    """

    recipe: type[Record]
    module: str


METHODS = {
    "amal": Method(Recipe, "taskfit.training.amal.train"),
    "cloze": Method(ClozeRecipe, "taskfit.training.cloze.train"),
    "hypter": Method(HypterRecipe, "taskfit.training.hypter.train"),
    "questions": Method(QuestionRecipe, "taskfit.training.questions.train"),
    "spans": Method(SpanRecipe, "taskfit.training.spans.train"),
}
"""By the name that a recipe gives as `method`, and that a saved generator has as its `kind`."""


def read_recipe(path: Path, overrides: Sequence[str] = ()) -> Record:
    """Return the checked recipe of a TOML file. Each of `overrides` is `KEY=VALUE`."""
    tables = read_tables(path)
    changes = dict(map(read_override, overrides))
    name = str(tables.pop("method", _infer_method(tables)))
    if name not in METHODS:
        raise TaskfitError(
            f"The recipe {path} has the unknown method {name!r}.{suggestion(name, METHODS)} "
            f"Use one of {listing(METHODS)}."
        )
    return check_recipe(METHODS[name].recipe, tables, changes, name=f"The recipe {path}")


def run_recipe(recipe: Record, job: "Job") -> "Outcome":
    """Train a generator by the method that the recipe belongs to."""
    modules = {method.recipe: method.module for method in METHODS.values()}
    outcome: Outcome = import_module(modules[type(recipe)]).train(recipe, job)
    return outcome


def _infer_method(tables: Mapping[str, Any]) -> str:
    """Return the method of a recipe that names none, as those of earlier releases do."""
    return "hypter" if tables.keys() & {"adaptation", "hypernetwork", "fine_tuning"} else "amal"
