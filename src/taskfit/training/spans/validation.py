"""Scoring a span model on a set that it was not trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from taskfit.backbones.encoder import Encoder
from taskfit.generators.span_schema import SpanCalibration
from taskfit.metrics.extraction import normalise_value
from taskfit.model.heads.tagging.decoding import Candidate, Choice, FieldRule, choose_values
from taskfit.model.heads.tagging.generator import SpanGenerator, read_descriptions
from taskfit.model.heads.tagging.model import SpanModel
from taskfit.model.heads.tagging.tokens import tokenize
from taskfit.training.spans.datasets import SpanRow, SpanSet


@dataclass
class Tally:
    """The values that were given, each with whether it is right, and how many were wanted."""

    given: list[tuple[Candidate, bool]] = field(default_factory=list)
    wanted: int = 0

    def add(self, row: SpanRow, span_set: SpanSet, choices: Sequence[Choice]) -> None:
        """Count one row. A list must hold every value; a single field, any one of them."""
        for (key, span_field), choice in zip(span_set.fields.items(), choices, strict=True):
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
        tokens -= len(tokenize(encoder, [row.text])[0])
        if tokens < 0:
            break
    return rows


def describe_set(generator: SpanGenerator, span_set: SpanSet) -> SpanModel:
    """Return the model for all the set's fields, from each one's first wording."""
    fields = span_set.fields.values()
    wordings = [span_field.wordings[0] for span_field in fields]
    descriptions = read_descriptions(generator.encoder, wordings)
    return generator.make_model(descriptions, [span_field.many for span_field in fields])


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
    rules = []
    for span_field in span_set.fields.values():
        rules.append(FieldRule(span_field.many, "text", calibration))
    tokens = tokenize(encoder, [row.text for row in rows])
    logits = model.tag_texts(encoder, tokens, window)
    tally = Tally()
    for row, row_tokens, row_logits in zip(rows, tokens, logits, strict=True):
        tally.add(row, span_set, choose_values(row.text, row_tokens, row_logits, rules))
    return tally
