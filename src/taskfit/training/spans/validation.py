"""Scoring a span model on a set that it was not trained on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from taskfit.backbones.encoder import Encoder
from taskfit.generators.span_schema import SpanCalibration
from taskfit.metrics.extraction import normalise_value
from taskfit.metrics.rows import CellCount, count_cells
from taskfit.model.heads.tagging.decoding import Candidate, Choice, FieldRule, choose_values
from taskfit.model.heads.tagging.generator import SpanGenerator
from taskfit.model.heads.tagging.model import SpanModel
from taskfit.model.heads.tagging.tables import read_table
from taskfit.model.heads.tagging.tokens import tokenize
from taskfit.text.document import Document
from taskfit.text.fields import ColumnDefinition
from taskfit.training.spans.recipe import SpanValidation
from taskfit.training.spans.sets import SpanField, SpanRow, SpanSet


@dataclass
class Tally:
    """The values that were given, each with whether it is right, and how many were wanted."""

    given: list[tuple[Candidate, bool]] = field(default_factory=list)
    wanted: int = 0
    cells: CellCount = field(default_factory=CellCount)

    def __add__(self, other: Self) -> "Tally":
        return Tally(self.given + other.given, self.wanted + other.wanted, self.cells + other.cells)

    def add(self, row: SpanRow, fields: Mapping[str, SpanField], choices: Sequence[Choice]) -> None:
        """Count one row. A list must hold every value; a single field, any one of them."""
        for (key, span_field), choice in zip(fields.items(), choices, strict=True):
            if key not in row.spans:
                continue
            true_values = {normalise_value(row.text[start:end]) for start, end in row.spans[key]}
            self.wanted += len(true_values) if span_field.many else min(len(true_values), 1)
            for value in choice.values:
                spelling = normalise_value(row.text[value.start : value.end])
                self.given.append((value, spelling in true_values))

    @property
    def f1(self) -> float:
        right = sum(is_right for _, is_right in self.given)
        return 2 * right / max(len(self.given) + self.wanted, 1)


def take_rows(span_set: SpanSet, encoder: Encoder, tokens: int) -> list[SpanRow]:
    """Return the set's first rows, up to the one that passes `tokens` tokens."""
    rows = []
    for row in span_set.rows:
        rows.append(row)
        tokens -= len(encoder.tokenize_with_offsets([row.text])[0].ids)
        if tokens < 0:
            break
    return rows


def split_by_fields(span_set: SpanSet, encoder: Encoder, size: SpanValidation) -> Iterator[SpanSet]:
    """Yield the rows that are scored, in sets of those that are labelled for the same fields."""
    if not isinstance(span_set.rows[0].text, Document):
        yield SpanSet(span_set.name, span_set.fields, take_rows(span_set, encoder, size.tokens))
        return
    groups: dict[frozenset[str], list[SpanRow]] = {}
    for row in span_set.rows[: size.documents]:
        groups.setdefault(frozenset(row.spans | row.doubtful), []).append(row)
    for keys, rows in groups.items():
        yield SpanSet(span_set.name, {k: f for k, f in span_set.fields.items() if k in keys}, rows)


def describe_set(generator: SpanGenerator, span_set: SpanSet) -> SpanModel:
    """Return the model for all the set's fields, from each one's first wording."""
    fields = span_set.fields.values()
    wordings = [span_field.wordings[0] for span_field in fields]
    return generator.make_model(wordings, [span_field.many for span_field in fields])


def score_model(
    model: SpanModel,
    span_set: SpanSet,
    rows: Sequence[SpanRow],
    *,
    encoder: Encoder,
    window: int,
    calibration: SpanCalibration,
) -> Tally:
    """Extract all the set's fields from the rows, and count what is right."""
    keys = list(span_set.fields)
    single = {key: each for key, each in span_set.fields.items() if not each.table}
    rules = [FieldRule(each.many, "text", calibration) for each in single.values()]
    tokens = tokenize(encoder, [row.text for row in rows], model.tagger.shape)
    tally = Tally()
    for row, own, logits in zip(
        rows, tokens, model.tag_texts(encoder, tokens, window), strict=True
    ):
        chosen = logits[[keys.index(key) for key in single]]
        tally.add(row, single, choose_values(row.text, own, chosen, rules))
        for table, true_rows in row.tables.items():
            columns = {
                key.removeprefix(f"{table}/"): ColumnDefinition(description=each.wordings[0])
                for key, each in span_set.fields.items()
                if each.table == table
            }
            found = read_table(
                row.text,
                own,
                logits[[keys.index(f"{table}/{column}") for column in columns]],
                columns,
            )
            tally.cells += count_cells(true_rows, found.plain_rows)
    return tally
