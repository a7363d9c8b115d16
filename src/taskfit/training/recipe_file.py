"""Reading a recipe's TOML file, applying the changes that are given with it, and checking it."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from taskfit.errors import TaskfitError, first_line, problems
from taskfit.schema import Record

R = TypeVar("R", bound=Record)
Tables = dict[str, Any]


def read_tables(path: Path, extended_by: tuple[Path, ...] = ()) -> Tables:
    """Return a recipe's tables, laid over those of the recipe that it `extends`."""
    if path.resolve() in extended_by:
        raise TaskfitError(f"The recipe {path} extends itself. Remove one `extends` of the circle.")
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise TaskfitError(
            f"Cannot read the recipe {path} ({first_line(error)}). Give a TOML file in UTF-8."
        ) from None
    if "extends" not in tables:
        return tables
    base_path = path.parent / str(tables.pop("extends"))
    base = read_tables(base_path, (*extended_by, path.resolve()))
    if isinstance(base.get("sources"), list) and isinstance(tables.get("sources"), list):
        tables["sources"] = base["sources"] + tables["sources"]
    return _merge(base, tables)


def read_override(text: str) -> tuple[str, Any]:
    """Return the key and the value of `KEY=VALUE`. An empty value is None."""
    key, equals, value = text.partition("=")
    if not equals:
        raise TaskfitError(f"--set {text} has no value. Write it as KEY=VALUE, such as seed=1.")
    if not value:
        return key.strip(), None
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value  # A name or a path needs no quotes.


def check_recipe(model: type[R], tables: Tables, changes: Mapping[str, Any], *, name: str) -> R:
    """Return the recipe that the tables give, with `changes` to keys such as `adaptation.rate`."""
    for key, value in changes.items():
        *table_names, last = key.split(".")
        table = tables
        for table_name in table_names:
            table = table.setdefault(table_name, {})
            if not isinstance(table, dict):
                raise TaskfitError(f"{name} has no table {table_name!r}, so {key} cannot be set.")
        table[last] = value
    try:
        return model.model_validate(tables)
    except ValidationError as error:
        raise TaskfitError(
            f"{name} has mistakes: {problems(error)}. The manual's reference lists the keys."
        ) from None


def change_recipe(recipe: R, changes: Mapping[str, Any]) -> R:
    """Return a checked copy of a recipe, with the values of one point of its grid."""
    return check_recipe(type(recipe), recipe.model_dump(), changes, name="The recipe's grid")


def _merge(base: Tables, overlay: Tables) -> Tables:
    merged = dict(base)
    for key, value in overlay.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _merge(base[key], value)
        else:
            merged[key] = value
    return merged
