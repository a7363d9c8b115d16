"""Reading a recipe's TOML, and the changes that are given with it, before anything is checked."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from taskfit.errors import TaskfitError, first_line, problems
from taskfit.schema import Record

R = TypeVar("R", bound=Record)


def read_tables(path: Path, extending: tuple[Path, ...] = ()) -> dict[str, Any]:
    """With those of the recipe that it `extends` underneath."""
    if path.resolve() in extending:
        raise TaskfitError(f"The recipe {path} extends itself. Remove one `extends` of the circle.")
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise TaskfitError(
            f"Cannot read the recipe {path} ({first_line(error)}). Give a TOML file in UTF-8."
        ) from None
    if "extends" not in tables:
        return tables
    base = read_tables(path.parent / str(tables.pop("extends")), (*extending, path.resolve()))
    if all(isinstance(own.get("sources"), list) for own in (base, tables)):
        tables["sources"] = base["sources"] + tables["sources"]
    return _merged(base, tables)


def _merged(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    both = [key for key in own if isinstance(own[key], dict) and isinstance(base.get(key), dict)]
    return base | own | {key: _merged(base[key], own[key]) for key in both}


def read_override(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise TaskfitError(f"--set {text} has no value. Write it as KEY=VALUE, such as seed=1.")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"] if value else None
    except tomllib.TOMLDecodeError:
        return key.strip(), value  # A name or a path needs no quotes.


def changed(recipe: R, changes: Mapping[str, Any]) -> R:
    """A copy with other values for some keys, such as `adaptation.rate`."""
    return checked_recipe(type(recipe), recipe.model_dump(), changes, "The recipe's grid")


def checked_recipe(
    kind: type[R], tables: dict[str, Any], changes: Mapping[str, Any], name: str
) -> R:
    for key, value in changes.items():
        *path, last = key.split(".")
        table = tables
        for part in path:
            if not isinstance(table := table.setdefault(part, {}), dict):
                raise TaskfitError(f"{name} has no table {part!r}, so {key} cannot be set.")
        table[last] = value
    try:
        return kind.model_validate(tables)
    except ValidationError as error:
        raise TaskfitError(f"{name} has mistakes: {problems(error)}. Correct those keys.") from None
