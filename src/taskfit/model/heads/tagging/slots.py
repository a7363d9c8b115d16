"""What the tagger looks for: each field, and each column of a table as if it were a list."""

from collections.abc import Mapping
from typing import NamedTuple

from taskfit.text.fields import FieldDefinition
from taskfit.text.labels import as_words


class Slot(NamedTuple):
    """A field, or with `column` one column of it."""

    field: str
    column: str | None
    definition: FieldDefinition

    @property
    def wording(self) -> str:
        """The text that its adapter is generated from."""
        return f"{as_words(self.column or self.field)}: {self.definition.description}"


def list_slots(fields: Mapping[str, FieldDefinition]) -> list[Slot]:
    """Return the slots in the order of the tagger's logits."""
    slots = []
    for name, field in fields.items():
        if field.columns is None:
            slots.append(Slot(name, None, field))
        for column, definition in (field.columns or {}).items():
            slots.append(Slot(name, column, FieldDefinition(**dict(definition), many=True)))
    return slots
