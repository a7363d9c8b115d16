"""Reading the fields to extract from a JSON file, a TOML file or a sheet."""

import json
import logging
import tomllib
from collections.abc import Iterable
from pathlib import Path

from taskfit import limits
from taskfit.errors import TaskfitError, brief, first_line, listing, suggestion
from taskfit.storage.decoding import text_file
from taskfit.storage.source import on_disk, read_whole
from taskfit.tables.header import is_code_fence
from taskfit.tables.io import ReadOptions, extension, read_table
from taskfit.tables.table import Table
from taskfit.text.names import column_key, trimmed

log = logging.getLogger(__name__)

# For each setting, the headers that people give it. The earlier one wins.
_HEADERS = {
    "name": ("name", "field", "field name", "fields", "key", "column", "label"),
    "description": ("description", "definition", "meaning", "question", "desc", "what to extract"),
    "type": ("type", "data type", "value type", "field type", "datatype", "kind"),
    "many": ("many", "multiple", "list", "is list", "several", "multi", "repeated"),
    "choices": ("choices", "options", "allowed values", "answers"),
    "table": ("table", "column of", "part of", "parent"),
}
_YES = ("yes", "y", "true", "t", "1", "1.0", "x", "✓", "✔", "ja", "oui", "sí", "wahr", "vrai")
_NO = ("no", "n", "false", "f", "0", "0.0", "nein", "non", "falsch", "faux")
_NOTHING = ("", "-", "n/a", "na", "null", "none")
_CHOICE_SEPARATORS = ("\n", "|", ";", ",", " / ")
_EXAMPLE = '{"total": "The amount to pay"}'


def read_fields_file(path: Path, encoding: str | None = None) -> dict[str, object]:
    """Return the mapping that `Extractor(fields)` takes, whose content is checked there.

    JSON and TOML map each name to a description, or to its description, type, many, choices and
    columns. They may also list records that have a name, and either form may stand under a key
    "fields". Any other file is a sheet with a row for each field, or for each column of a `table`.
    """
    _check_size(path)
    if extension(path) in (".json", ".toml"):
        pairs = _list_fields(_load_structure(path, encoding), path)
    else:
        wanted = [*_HEADERS["name"], *_HEADERS["description"]]
        pairs = _read_sheet(read_table(path, ReadOptions(encoding=encoding, wanted=wanted)))
    fields = _without_repeats(pairs, path)
    if not fields:
        raise TaskfitError(f"{path} has no fields. Give each a name and a description.")
    return fields


def _check_size(path: Path) -> None:
    """Refuse a file that is too large, or that unpacks to too much."""
    if not path.is_file():  # A pipe cannot be read twice.
        return
    with on_disk(path) as source:
        size = len(source.start(limits.FIELDS_FILE_BYTES + 1))
    if size > limits.FIELDS_FILE_BYTES:
        raise TaskfitError(
            f"{path} is larger than the limit of {limits.FIELDS_FILE_BYTES // 10**6} MB for a "
            "file of fields. Give the file that names and describes the fields, not the texts."
        )


def _without_repeats(pairs: Iterable[tuple[str, object]], path: Path) -> dict[str, object]:
    mapping: dict[str, object] = {}
    for key, value in pairs:
        if key in mapping:
            raise TaskfitError(f"{path} gives {brief(key)} twice. Remove or rename one.")
        mapping[key] = value
    return mapping


def _load_structure(path: Path, encoding: str | None) -> object:
    lines = text_file(read_whole(path), encoding).lines()
    text = "\n".join("" if is_code_fence(line) else line.rstrip("\r\n") for line in lines)
    try:
        if extension(path) == ".toml":
            return tomllib.loads(text)
        return json.loads(text, object_pairs_hook=lambda pairs: _without_repeats(pairs, path))
    except TaskfitError:
        raise
    except (ValueError, RecursionError) as error:  # Not only bad syntax: an endless number too.
        language = extension(path).removeprefix(".").upper()
        raise TaskfitError(
            f"{path} is not valid {language} ({first_line(error)}). Check the quotes, commas and "
            "brackets there, or give the fields as a sheet with the columns name and description."
        ) from None


def _list_fields(structure: object, path: Path) -> list[tuple[str, object]]:
    """Return each field's name and definition from loaded JSON or TOML."""
    if isinstance(structure, dict) and list(structure) == ["fields"]:
        inner = structure["fields"]
        if isinstance(inner, dict | list):
            structure = inner
    if isinstance(structure, dict):
        return list(structure.items())
    if not isinstance(structure, list):
        raise TaskfitError(f"{path} holds {brief(structure)}. Write the fields as {_EXAMPLE}.")
    pairs: list[tuple[str, object]] = []
    for number, record in enumerate(structure, start=1):
        name = record.get("name", record.get("field")) if isinstance(record, dict) else None
        if not isinstance(name, str):
            raise TaskfitError(
                f"{path}: entry {number}, {brief(record)}, is not an object with a name. Write "
                f"the fields as {_EXAMPLE}."
            )
        definition = {key: record[key] for key in record if key not in ("name", "field")}
        pairs.append((name, definition))
    return pairs


def _read_sheet(table: Table) -> list[tuple[str, object]]:
    columns = _find_columns(table)
    pairs: list[tuple[str, object]] = []
    inner: dict[str, list[tuple[str, object]]] = {}
    for number, row in enumerate(table.rows):
        cells = {setting: trimmed(row[column]) for setting, column in columns.items()}
        if row == table.columns or not any(cells.values()) or is_code_fence("".join(row)):
            continue
        place = f"{table.source}, {table.place(number)}"
        for setting in ("name", "description"):
            if not cells[setting]:
                raise TaskfitError(f"{place}: the field has no {setting}. Fill it in.")
        owner = cells.get("table", "")
        owner = next((name for name in inner if column_key(name) == column_key(owner)), owner)
        pair = (str(cells["name"]), _define_field(cells, place))
        (pairs if owner.casefold() in _NOTHING else inner.setdefault(owner, [])).append(pair)
    described = dict(pairs)
    pairs = [pair for pair in pairs if pair[0] not in inner]
    for name, own in inner.items():
        given = described.get(name, name)
        keys = given if isinstance(given, dict) else {"description": given}
        pairs.append((name, keys | {"columns": _without_repeats(own, Path(table.source))}))
    return pairs


def _find_columns(table: Table) -> dict[str, int]:
    """Return the position of each setting that the table has."""
    keys = [column_key(name).rstrip("?:* ") for name in table.columns]
    columns = {}
    for setting, headers in _HEADERS.items():
        present = [header for header in headers if header in keys]
        if not present:
            continue
        if keys.count(present[0]) > 1:
            raise TaskfitError(f"{table.source} has several columns {present[0]!r}. Keep one.")
        columns[setting] = keys.index(present[0])
    for setting in ("name", "description"):
        if setting not in columns:
            raise TaskfitError(
                f"{table.source} has no column {setting!r}; its columns are "
                f"{listing(table.columns)}. Give it a header with name and description and, "
                "where needed, type, many and choices."
            )
    for position, name in enumerate(table.columns):
        if position not in columns.values() and trimmed(name):
            hint = suggestion(name, set(_HEADERS) - set(columns))
            log.warning("%s: the column %s is not used.%s", table.source, brief(name), hint)
    return columns


def _define_field(cells: dict[str, str], place: str) -> object:
    """Return a row's description alone or, where it sets more, all that it sets."""
    settings: dict[str, object] = {}
    if cells.get("type", "").casefold() not in _NOTHING:
        settings["type"] = cells["type"].casefold()
    many = cells.get("many", "").casefold()
    if many in _YES:
        settings["many"] = True
    elif many not in _NO + _NOTHING:
        raise TaskfitError(f"{place}: many is {brief(many)}. Write yes or no, or leave it empty.")
    if cells.get("choices", "").casefold() not in _NOTHING:
        settings["choices"] = _split_choices(cells["choices"])
    description = str(cells["description"])
    return {"description": description, **settings} if settings else description


def _split_choices(cell: str) -> list[str]:
    """Return the choices in `yes, no`, `yes/no` or `["yes", "no"]`."""
    try:
        listed = json.loads(cell)
    except (ValueError, RecursionError):
        listed = None
    if isinstance(listed, list):
        return list(map(str, listed))
    in_brackets = cell.startswith("[") and cell.endswith("]")
    if in_brackets:
        cell = cell[1:-1]
    separator = next((mark for mark in _CHOICE_SEPARATORS if mark in cell), "/")
    choices = []
    for part in cell.split(separator):
        choice = trimmed(part).strip("'\"") if in_brackets else trimmed(part)
        if choice:
            choices.append(choice)
    return choices
