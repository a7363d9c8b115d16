"""A set of texts with the spans of their fields, as training and validation take it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from taskfit.model.heads.tagging.tokens import Span
from taskfit.text.fields import TableRow

_TEMPLATES = (
    *["{name}: {description}"] * 5,
    *["{description}"] * 2,
    "{name}",
    "{name}: {name}",
    "{name}: What is the {name}?",
    "value: {description}",
)
"""A field is read as its name and its description. Either may be the one that says little."""


@dataclass(frozen=True)
class SpanField:
    """`wordings`: texts that describe it; the first is the one that is scored.

    Fields of one `group` are near misses of each other: the value of one is not the other's.
    A column has the name of its `table`.
    """

    wordings: tuple[str, ...]
    many: bool
    group: str = ""
    table: str = ""


@dataclass
class SpanRow:
    """`spans`: by field. A field that is left out is not labelled in this row.

    Attributes:
        doubtful: By field, spans that may or may not be its values.
        tables: By table, its true rows.
    """

    text: str
    spans: dict[str, list[Span]] = field(default_factory=dict)
    doubtful: dict[str, list[Span]] = field(default_factory=dict)
    tables: dict[str, list[TableRow]] = field(default_factory=dict)


@dataclass(frozen=True)
class SpanSet:
    name: str
    fields: dict[str, SpanField]
    rows: list[SpanRow]

    def digest(self) -> str:
        """Return a digest of all the set's contents."""
        return hashlib.sha256(ascii(self).encode()).hexdigest()


def word_field(name: str, descriptions: Sequence[str]) -> tuple[str, ...]:
    """Return the ways in which a user might give a field of this name."""
    return tuple(
        template.format(name=name, description=description)
        for description in descriptions
        for template in _TEMPLATES
    )
