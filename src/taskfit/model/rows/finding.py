"""A table's prediction for one text."""

from collections.abc import Mapping, Sequence

import numpy as np

from taskfit.arrays import Array
from taskfit.model.rows.joining import join_rows
from taskfit.model.rows.lines import Line, Phrase, spans_of
from taskfit.text.fields import ColumnDefinition
from taskfit.text.predictions import Prediction
from taskfit.values.parsing import parse_value


def score_words(lines: Sequence[Line], offsets: Sequence[tuple[int, int]], scores: Array) -> Array:
    """Return each word's mean of its tokens' scores: [columns, tokens] -> [columns, words]."""
    spans = np.reshape([(word.start, word.end) for line in lines for word in line.words], (-1, 2))
    starts, ends = np.reshape(offsets, (-1, 2)).T
    firsts, lasts = (
        np.searchsorted(ends, spans[:, 0], "right"),
        np.searchsorted(starts, spans[:, 1]),
    )
    sums = np.pad(scores.cumsum(1, dtype=np.float64), ((0, 0), (1, 0)))
    return np.asarray((sums[:, lasts] - sums[:, firsts]) / np.maximum(lasts - firsts, 1))


def find_table(
    text: str, lines: Sequence[Line], columns: Mapping[str, ColumnDefinition], tagged: Array
) -> Prediction:
    """Return the rows. tagged: the tagger's probability of each column, [columns, words]."""
    names, definitions = list(columns), list(columns.values())
    rows = tuple(
        {names[n]: _to_cell(text, cell, definitions[n], tagged[n]) for n, cell in row.items()}
        for row in join_rows(lines, tagged, [column.type == "text" for column in definitions])
    )
    confidences = [cell.confidence for row in rows for cell in row.values()]
    return Prediction(None, min(confidences, default=1 - float(tagged.max(initial=0))), rows=rows)


def _to_cell(
    text: str, phrases: Sequence[Phrase], column: ColumnDefinition, shares: Array
) -> Prediction:
    spans = spans_of(text, phrases)
    value = " ".join(text[start:end] for start, end in spans)
    confidence = float(shares[[word.number for phrase in phrases for word in phrase.words]].mean())
    parsed = None if column.type == "text" else parse_value(column.type, value).value
    return Prediction(value, confidence, spans[0], parsed, pieces=spans if spans[1:] else ())
