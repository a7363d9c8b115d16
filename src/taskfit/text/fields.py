"""Fields to extract: their names, descriptions and labelled values."""

from collections.abc import Iterable, Mapping

from taskfit.errors import TaskfitError, brief
from taskfit.text.names import column_key, result_columns, trimmed

Values = dict[str, str | None]
"""By field. None: the text has no such value. A field that is left out is not labelled."""


ABSENT = "n/a"


def checked_fields(pairs: Iterable[tuple[object, object]]) -> dict[str, str]:
    """Each name with its description."""
    fields: dict[str, str] = {}
    owners: dict[str, str] = {}
    for name, description in pairs:
        if not isinstance(name, str) or not column_key(name):
            raise TaskfitError(f"A field is named {brief(name)}. Name it with a word or two.")
        if not isinstance(description, str) or not trimmed(description):
            raise TaskfitError(
                f"The field {name!r} has no description. Say what to extract, such as "
                "origin='City the trip starts from'."
            )
        for key in map(column_key, result_columns(name)):
            if key in owners:
                clash = "is given twice" if owners[key] == name else f"clashes with {owners[key]!r}"
                raise TaskfitError(f"The field {name!r} {clash}. Give each field its own name.")
            owners[key] = name
        fields[name] = trimmed(description)
    if not fields:
        raise TaskfitError("There is no field to extract. Give each a name and a description.")
    return fields


def values_in(cells: Mapping[str, str | None]) -> Values:
    """A blank is not labelled; None and n/a are absent."""
    spelled = {name: ABSENT if cell is None else trimmed(cell) for name, cell in cells.items()}
    texts = {name: text for name, text in spelled.items() if text}
    return {name: None if text.casefold() == ABSENT else text for name, text in texts.items()}
