"""Fields to extract: their names, definitions and labelled values."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self, get_args

from pydantic import StrictBool, StrictStr, ValidationError, field_validator, model_validator

from taskfit.errors import TaskfitError, brief, listing, problems, suggestion
from taskfit.schema import Record, added_key
from taskfit.text.names import column_key, label_key, result_columns, trimmed

ValueType = Literal["text", "number", "amount", "date", "email", "url", "phone"]
VALUE_TYPES: tuple[ValueType, ...] = get_args(ValueType)

Value = str | list[str] | None
Values = dict[str, Value]
"""By field. None: the text has no such value. A field that is left out is not labelled."""

ABSENT = "n/a"
_UNRELATED_DESCRIPTION = "colour: The colour of a flower"


class FieldDefinition(Record):
    """What to extract.

    Attributes:
        type: Limits what a value can be, and gives it a parsed form.
        many: Whether the value is a list.
        choices: Makes the description a question, which has these answers.
    """

    description: StrictStr
    type: ValueType = added_key("text")
    many: StrictBool = added_key(False)
    choices: tuple[str, ...] | None = added_key(None)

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
        return self

    @property
    def is_plain(self) -> bool:
        """Whether it has nothing but a description."""
        return self.type == "text" and not self.many and self.choices is None

    def result_columns(self, name: str) -> list[str]:
        """Return the columns of its value, its confidence and, with a type, its parsed form."""
        parsed = [] if self.type == "text" else [f"{name}_parsed"]
        return [*result_columns(name), *parsed]


def checked_fields(pairs: Iterable[tuple[object, object]]) -> dict[str, FieldDefinition]:
    """Return each field's definition, from its description or from a mapping of its keys.

    >>> checked_fields([("total", {"description": "The sum to pay", "type": "Amount"})])["total"]
    FieldDefinition(description='The sum to pay', type='amount', many=False, choices=None)
    """
    fields = {}
    owners: dict[str, str] = {}
    for name, declaration in pairs:
        if not isinstance(name, str) or not column_key(name):
            raise TaskfitError(f"A field is named {brief(name)}. Name it with a word or two.")
        fields[name] = _check_definition(name, declaration)
        for key in map(column_key, fields[name].result_columns(name)):
            if key in owners:
                clash = "is given twice" if owners[key] == name else f"clashes with {owners[key]!r}"
                raise TaskfitError(f"The field {name!r} {clash}. Give each field its own name.")
            owners[key] = name
    if not fields:
        raise TaskfitError("There is no field to extract. Give each a name and a description.")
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


def list_values(value: Value) -> list[str]:
    """Return what a field holds for one text as a list, which is empty where it holds nothing."""
    if value is None:
        return []
    return [value] if isinstance(value, str) else value


def shuffle_descriptions(descriptions: Sequence[str]) -> list[str]:
    """Return the next field's description for each field: the control that shows what one adds."""
    if len(descriptions) == 1:
        return [_UNRELATED_DESCRIPTION]
    return [*descriptions[1:], *descriptions[:1]]


def _check_definition(name: str, declaration: object) -> FieldDefinition:
    if isinstance(declaration, FieldDefinition):
        return declaration
    keys: Any = declaration if isinstance(declaration, Mapping) else {"description": declaration}
    description = keys.get("description")
    if not isinstance(description, str) or not trimmed(description):
        raise TaskfitError(
            f"The field {name!r} has no description. Say what to extract, such as "
            "origin='City the trip starts from'."
        )
    try:
        return FieldDefinition.model_validate(dict(keys))
    except ValidationError as error:
        raise TaskfitError(
            f"The field {name!r} has a mistake: {problems(error).rstrip('.')}. A field takes "
            f"{listing(FieldDefinition.model_fields)}."
        ) from None
