"""What a task says of a text."""

import datetime
import logging
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NotRequired, Self, TypedDict

from taskfit.text.document import Box, Place, printed_layout
from taskfit.text.labels import Label, LabelSet

log = logging.getLogger(__name__)

ParsedValue = str | int | float | Decimal | datetime.date

ITEM_SEPARATOR = "; "
_SENTENCE = re.compile(r"\S.*?\.(?=\s|$)")


class Details(TypedDict):
    """One value of a field. Where it has offsets, `text[start:end]` is the value."""

    value: str | None
    confidence: float
    start: int | None
    end: int | None
    parsed: NotRequired[ParsedValue | None]
    problem: NotRequired[str]
    pieces: NotRequired[list[tuple[int, int]]]
    page: NotRequired[int | None]
    box: NotRequired[Box | None]


@dataclass(frozen=True)
class Prediction:
    """A text's label, its set of labels, or the value of one field.

    Attributes:
        value: None where the task abstains, or the text has no such value.
        confidence: From 0 to 1.
        span: The value's start and end in the text, in characters, where they are known.
        parsed: The value as a number or a date, for an output that has a type.
        items: For a field with many values, a prediction for each. `value` then lists them.
        warnings: What the user should know of this prediction. Each message has `{count}`
            where the number of such texts goes, so that a whole file gets it only once.
        problem: Why the task could not read the text, or not all of it. Empty if it could.
        rows: For a table, each row's cells that hold something, by column. `value` is then None.
        pieces: For a cell that wraps, its span on each line. `span` is the first of them, and
            `value` has their texts with spaces between.
        has_pages: Whether the text is a document with pages. `place` is then the value's.
    """

    value: Label | LabelSet | None
    confidence: float
    span: tuple[int, int] | None = None
    parsed: ParsedValue | None = None
    items: tuple["Prediction", ...] | None = None
    warnings: tuple[str, ...] = ()
    problem: str = ""
    rows: tuple[Mapping[str, "Prediction"], ...] | None = None
    pieces: tuple[tuple[int, int], ...] = ()
    has_pages: bool = False
    place: Place | None = None

    @classmethod
    def from_items(cls, items: Sequence["Prediction"], confidence: float) -> Self:
        """Return the prediction of a field that has any number of values."""
        values = LabelSet.of([str(item.value) for item in items], ITEM_SEPARATOR)
        return cls(values, confidence, items=tuple(items))

    @property
    def labels(self) -> LabelSet:
        """The value as a set of labels: none, one or several."""
        if isinstance(self.value, LabelSet):
            return self.value
        return LabelSet([] if self.value is None else [self.value])

    @property
    def plain_rows(self) -> list[dict[str, str]]:
        """A table's rows, with the values of the cells that hold something."""
        return [{name: str(cell.value) for name, cell in row.items()} for row in self.rows or ()]

    def placed_in(self, text: str) -> Self:
        """Return the prediction with the page and the box of each value, if the text has pages."""
        layout = printed_layout(text)
        if layout is None:
            return self
        items = self.items and tuple(item.placed_in(text) for item in self.items)
        place = layout.place_of(self.pieces or [self.span]) if self.span else None
        return replace(self, items=items, has_pages=True, place=place)

    def details(self, *, with_parsed: bool = False) -> Details | list[Details]:
        """Return a field's value as users get it: a dictionary, or a list of them for many."""
        if self.items is None:
            return self._single_details(with_parsed, self.problem)
        return [item._single_details(with_parsed, self.problem) for item in self.items]

    def _single_details(self, with_parsed: bool, problem: str) -> Details:
        start, end = self.span or (None, None)
        value = None if self.value is None else str(self.value)
        details = Details(value=value, confidence=self.confidence, start=start, end=end)
        if with_parsed:
            details["parsed"] = self.parsed
        if self.pieces:
            details["pieces"] = list(self.pieces)
        if self.has_pages:
            details["page"], details["box"] = self.place or (None, None)
        if problem:
            details["problem"] = problem
        return details


def problem_of(row: Iterable[Prediction]) -> str:
    """Return why a text could not be read, from all its predictions. Empty if it could."""
    sentences = (part for prediction in row for part in _SENTENCE.findall(prediction.problem))
    return " ".join(dict.fromkeys(sentences))


def count_warnings(rows: Iterable[Iterable[Prediction]]) -> Counter[str]:
    """Return the number of texts that have each warning. A row is one text's predictions."""
    counts: Counter[str] = Counter()
    for row in rows:
        warnings: list[str] = []
        for prediction in row:
            warnings.extend(prediction.warnings)
        counts.update(dict.fromkeys(warnings, 1))
    return counts


def format_warnings(counts: Mapping[str, int]) -> list[str]:
    """Return each warning with its count filled in."""
    return [warning.replace("{count}", f"{count:,}") for warning, count in counts.items()]


def warning_messages(rows: Iterable[Iterable[Prediction]]) -> list[str]:
    """Return one message for each kind of warning among the rows."""
    return format_warnings(count_warnings(rows))


def log_warnings(rows: Iterable[Iterable[Prediction]]) -> None:
    """Log one message for each kind of warning among the rows."""
    for message in warning_messages(rows):
        log.warning("%s", message)
