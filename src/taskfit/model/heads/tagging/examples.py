"""Finding the values that a user has labelled in their texts."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence

from taskfit.arrays import Array, sigmoid
from taskfit.errors import listing
from taskfit.generators.span_schema import SpanCalibration
from taskfit.model.heads.tagging.decoding import FieldRule, find_candidates
from taskfit.model.heads.tagging.refine import LabelledTokens
from taskfit.model.heads.tagging.shapes import START
from taskfit.model.heads.tagging.targets import Marks, token_range
from taskfit.model.heads.tagging.tokens import Span, Tokens
from taskfit.model.rows.lines import read_lines
from taskfit.model.rows.placing import column_spans, place_rows
from taskfit.text.fields import (
    ColumnDefinition,
    FieldDefinition,
    Selected,
    Values,
    list_rows,
    list_values,
)
from taskfit.values.parsing import parse_value
from taskfit.values.spelling import find_value

log = logging.getLogger(__name__)

_MOST_LOST = 0.2


def mark_examples(
    fields: Mapping[str, FieldDefinition],
    rows: Mapping[str, Values],
    tokens: Sequence[Tokens],
    logits: Sequence[Array],
) -> list[LabelledTokens]:
    """Return the rows with their values as spans, and warn of values that are in no text.

    Args:
        fields: The fields that are spans.
        rows: Each text's labelled values.
        tokens: Each text's tokens.
        logits: What the unrefined model says of each text, [slots, tokens, OUTPUTS].
    """
    missing: dict[str, list[str]] = defaultdict(list)
    labelled = []
    for (text, values), text_tokens, text_logits in zip(rows.items(), tokens, logits, strict=True):
        marks: list[Marks | None] = []
        for name, field in fields.items():
            if field.columns is None:
                own = text_logits[len(marks)]
                marks.append(_mark_field(text, values, name, field, text_tokens, own, missing))
            else:
                marks += _mark_table(text, values, name, field.columns, missing)
        if any(field_marks is not None for field_marks in marks):
            labelled.append(LabelledTokens(text_tokens, marks))
    for name, lost in missing.items():
        if lost:
            log.warning(
                "Some values of %r are not in their texts, so they are not learned from: %s. "
                "Spell them as the texts do, or allow free text.",
                name,
                listing(lost, 5),
            )
    return labelled


def _mark_field(
    text: str,
    values: Values,
    name: str,
    field: FieldDefinition,
    tokens: Tokens,
    logits: Array,
    missing: dict[str, list[str]],
) -> Marks | None:
    found = {
        v: _find_mentions(text, v, field, tokens, logits) for v in list_values(values.get(name))
    }
    mentions = [span for spans in found.values() for span in spans]
    lost = [value for value, spans in found.items() if not spans]
    missing[name] += lost
    if name not in values or (lost and not mentions):
        return None
    if field.many or len(mentions) < 2:
        # A list with a lost value does not say that the rest of its text has none.
        return Marks(mentions, known=mentions if lost else None)
    return _mark_likeliest(mentions, tokens, logits)


def _mark_table(
    text: str,
    values: Values,
    name: str,
    columns: Mapping[str, ColumnDefinition],
    missing: dict[str, list[str]],
) -> list[Marks | None]:
    """Return each column's marks. One with many lost cells is labelled only in the others."""
    if name not in values:
        return [None] * len(columns)
    rows = list_rows(values[name])
    placed = place_rows(read_lines(text), columns, rows)
    cells = [span for column in columns for span in column_spans(text, placed, column)]
    marks: list[Marks | None] = []
    for column in columns:
        wanted = [
            (row[column], own) for row, own in zip(rows, placed, strict=True) if column in row
        ]
        lost = [value for value, own in wanted if column not in own]
        missing[f"{name}.{column}"] += lost
        is_whole = len(lost) <= _MOST_LOST * len(wanted)
        marks.append(Marks(column_spans(text, placed, column), known=None if is_whole else cells))
    return marks


def _find_mentions(
    text: str, value: str, field: FieldDefinition, tokens: Tokens, logits: Array
) -> list[Span]:
    """Return where the text spells the value or, for a typed field, says the same otherwise.

    A spreadsheet turns `£1,250.50` into 1250.5, and `3 May 2026` into a date of its own.
    """
    found = [value.span] if isinstance(value, Selected) else find_value(text, value)
    spans = [span for span in found if token_range(tokens, span)]
    if spans or field.type == "text":
        return spans
    meaning = parse_value(field.type, value).value
    rule = FieldRule(many=True, type=field.type, calibration=SpanCalibration())
    candidates = find_candidates(text, tokens, sigmoid(logits), 0, rule)
    for candidate in sorted(candidates, key=lambda candidate: -candidate.probability):
        parsed = parse_value(field.type, text[candidate.start : candidate.end])
        if meaning is not None and parsed.value == meaning:
            return [(candidate.start, candidate.end)]
    return []


def _mark_likeliest(mentions: Sequence[Span], tokens: Tokens, logits: Array) -> Marks:
    """Mark the mention that the model favours: the 3 of "3 bikes", and not that of "3 May"."""
    likeliest = max(
        mentions, key=lambda span: logits[token_range(tokens, span).start, START].item()
    )
    return Marks([likeliest], doubtful=[span for span in mentions if span != likeliest])
