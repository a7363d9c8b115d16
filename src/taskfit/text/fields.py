"""Fields to extract: their names, definitions and labelled values."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self, TypeVar, final, get_args

from pydantic import StrictBool, StrictStr, ValidationError, field_validator, model_validator

from taskfit.errors import TaskfitError, brief, listing, problems, suggestion
from taskfit.schema import Record, added_key
from taskfit.text.names import column_key, label_key, result_columns, trimmed

ValueType = Literal["text", "number", "amount", "date", "email", "url", "phone"]
VALUE_TYPES: tuple[ValueType, ...] = get_args(ValueType)

Value = str | list[str] | None
TableRow = dict[str, str]
"""The cells of one row that hold something, by column."""
Answer = Value | list[TableRow]
Values = dict[str, Answer]
"""By field. None: the text has no such value. A field that is left out is not labelled."""

ABSENT = "n/a"
_UNRELATED_DESCRIPTION = "colour: The colour of a flower"


@final
class Selected(str):
    """A labelled value that knows which of its mentions is meant."""

    span: tuple[int, int]

    @classmethod
    def at(cls, text: str, span: tuple[int, int]) -> Self:
        """Return the text's characters in the span."""
        value = cls(text[slice(*span)])
        value.span = span
        return value


class ColumnDefinition(Record):
    """What a table's column holds. `type` limits a value, and gives it a parsed form."""

    description: StrictStr
    type: ValueType = added_key("text")

    @field_validator("description")
    @classmethod
    def _trim_description(cls, description: str) -> str:
        return trimmed(description)

    @field_validator("type", mode="before")
    @classmethod
    def _read_type(cls, given: object) -> object:
        name = trimmed(given).casefold() if isinstance(given, str) else given
        if name not in VALUE_TYPES:
            hint = suggestion(given, VALUE_TYPES)
            raise ValueError(f"{brief(given)} is not one of {listing(VALUE_TYPES)}.{hint}")
        return name

    def result_columns(self, name: str) -> list[str]:
        """Return the columns of its value, its confidence and, with a type, its parsed form."""
        parsed = [] if self.type == "text" else [f"{name}_parsed"]
        return [*result_columns(name), *parsed]


class FieldDefinition(ColumnDefinition):
    """What to extract.

    Attributes:
        many: Whether the value is a list.
        choices: Makes the description a question, which has these answers.
        columns: Makes the value a list of rows, each with a cell for each of these.
    """

    many: StrictBool = added_key(False)
    choices: tuple[str, ...] | None = added_key(None)
    columns: dict[str, ColumnDefinition] | None = added_key(None)

    @field_validator("columns", mode="before")
    @classmethod
    def _read_columns(cls, given: object) -> object:
        if given is None:
            return None
        if not isinstance(given, Mapping) or not given:
            raise ValueError("give each a name and a description, as in {'price': 'Its price'}")
        return _check_all(given.items(), ColumnDefinition, "column")

    @field_validator("choices", mode="before")
    @classmethod
    def _read_choices(cls, given: object) -> object:
        if given is None:
            return None
        if not isinstance(given, list | tuple):
            raise ValueError("give a list, such as ['yes', 'no']")
        choices = [trimmed(str(choice)) for choice in given]
        if not all(choices) or len(set(map(label_key, choices))) < max(len(choices), 2):
            raise ValueError("name two or more, each once")
        return choices

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.choices is not None and self.type != "text":
            raise ValueError("give it choices or a type, not both")
        if self.columns is not None and (self.choices is not None or self.type != "text"):
            raise ValueError("a table takes no choices, and a type belongs to one of its columns")
        return self

    @property
    def is_plain(self) -> bool:
        """Whether it has nothing but a description."""
        return self.type == "text" and not (self.many or self.choices or self.columns)


_Definition = TypeVar("_Definition", bound=ColumnDefinition)


def checked_fields(pairs: Iterable[tuple[object, object]]) -> dict[str, FieldDefinition]:
    """Return each field's definition, from its description or from a mapping of its keys.

    >>> checked_fields([("total", {"description": "The sum", "type": "Amount"})])["total"].type
    'amount'
    """
    fields = _check_all(pairs, FieldDefinition, "field")
    if not fields:
        raise TaskfitError("There is no field to extract. Give each a name and a description.")
    return fields


def _check_all(
    pairs: Iterable[tuple[object, object]], kind: type[_Definition], noun: str
) -> dict[str, _Definition]:
    fields = {}
    owners: dict[str, str] = {}
    for name, declaration in pairs:
        if not isinstance(name, str) or not column_key(name):
            raise TaskfitError(f"A {noun} is named {brief(name)}. Name it with a word or two.")
        fields[name] = _check_definition(name, declaration, kind, noun)
        for key in map(column_key, fields[name].result_columns(name)):
            if key in owners:
                clash = "is given twice" if owners[key] == name else f"clashes with {owners[key]!r}"
                raise TaskfitError(f"The {noun} {name!r} {clash}. Give each {noun} its own name.")
            owners[key] = name
    return fields


def values_in(cells: Mapping[str, Value]) -> Values:
    """Return the labelled values. A blank is not labelled; None, n/a and an empty list are absent.

    >>> values_in({"a": " York ", "b": "", "c": "N/A", "d": ["x", " "], "e": []})
    {'a': 'York', 'c': None, 'd': ['x'], 'e': None}
    """
    values: Values = {}
    for name, cell in cells.items():
        if isinstance(cell, str) and not trimmed(cell):
            continue
        present = []
        for text in map(trimmed, list_values(cell)):
            if text and text.casefold() != ABSENT:
                present.append(text)
        if not present:
            values[name] = None
        else:
            values[name] = present if isinstance(cell, list) else present[0]
    return values


def rows_in(rows: Iterable[Mapping[str, str]]) -> list[TableRow] | None:
    """Return a table's labelled rows without their empty cells, or None if none is left.

    >>> rows_in([{"name": " Tea ", "price": "n/a"}, {"name": ""}])
    [{'name': 'Tea'}]
    """
    filled = [{name: str(cell) for name, cell in values_in(row).items() if cell} for row in rows]
    return [row for row in filled if row] or None


def list_rows(value: Answer) -> list[TableRow]:
    """Return what a table holds for one text."""
    return [row for row in value or () if isinstance(row, dict)]


def list_values(value: Answer) -> list[str]:
    """Return what a field holds for one text as a list, which is empty where it holds nothing."""
    if value is None:
        return []
    return [value] if isinstance(value, str) else [v for v in value if not isinstance(v, dict)]


def shuffle_descriptions(descriptions: Sequence[str]) -> list[str]:
    """Return the next field's description for each field: the control that shows what one adds."""
    if len(descriptions) == 1:
        return [_UNRELATED_DESCRIPTION]
    return [*descriptions[1:], *descriptions[:1]]


def _check_definition(
    name: str, declaration: object, kind: type[_Definition], noun: str
) -> _Definition:
    if isinstance(declaration, kind):
        return declaration
    keys: Any = declaration if isinstance(declaration, Mapping) else {"description": declaration}
    description = keys.get("description")
    if not isinstance(description, str) or not trimmed(description):
        raise TaskfitError(
            f"The {noun} {name!r} has no description. Say what to extract, such as "
            "origin='City the trip starts from'."
        )
    try:
        return kind.model_validate(dict(keys))
    except ValidationError as error:
        raise TaskfitError(
            f"The {noun} {name!r} has a mistake: {problems(error).rstrip('.')}. A {noun} takes "
            f"{listing(kind.model_fields)}."
        ) from None
