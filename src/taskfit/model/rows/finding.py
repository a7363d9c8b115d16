"""A table's prediction for one text."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from taskfit.arrays import Array
from taskfit.model.rows.aligning import align_columns
from taskfit.model.rows.joining import join_rows
from taskfit.model.rows.lines import Line, Phrase, spans_of
from taskfit.text.fields import ColumnDefinition
from taskfit.text.predictions import Prediction
from taskfit.values.parsing import is_candidate, parse_span, whole_span

_LEAST_ROW = 0.55
"""Of the summed confidence of a good row. What has less is a stray from outside the table."""
_FIGURES = ("number", "amount", "date", "phone")
_MOST_WORDS = 6
_SUM = re.compile(
    r"\W*(grand |sub[ -]?|net |gross |invoice |order |sous-)?"
    r"(totals?|totaa?le?|(zwischen|gesamt)?summe|(carried|brought) forward|übertrag)"
    r"( (due|amount|ht|ttc))?[\W\d]*",
    re.IGNORECASE,
)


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
    text: str,
    lines: Sequence[Line],
    columns: Mapping[str, ColumnDefinition],
    tagged: Array,
    *,
    taught: bool,
) -> Prediction:
    """Return the rows. tagged: the tagger's probability of each column, [columns, words]."""
    names, definitions = list(columns), list(columns.values())
    shares = align_columns(
        lines, _rule_out_words(lines, definitions, tagged), columns, taught=taught
    )
    for line in lines:
        if _SUM.fullmatch(line.phrases[0].text):
            shares[:, line.words[0].number : line.words[-1].number + 1] = 0
    wraps = [_may_wrap(lines, own, column) for own, column in zip(shares, definitions, strict=True)]
    rows = [
        {names[n]: _to_cell(text, cell, definitions[n], shares[n]) for n, cell in row.items()}
        for row in join_rows(lines, shares, wraps)
    ]
    weights = [sum(cell.confidence for cell in row.values()) for row in rows]
    least = _LEAST_ROW * np.quantile(weights or [0], 0.8, method="higher")
    kept = tuple(row for row, weight in zip(rows, weights, strict=True) if weight >= least)
    confidences = [cell.confidence for row in kept for cell in row.values()]
    if len(confidences) == 1 and len(columns) > 2 and not taught:
        return Prediction(None, 1 - confidences[0], rows=())  # One stray phrase is no table.
    return Prediction(None, min(confidences, default=1 - float(tagged.max(initial=0))), rows=kept)


def _may_wrap(lines: Sequence[Line], shares: Array, column: ColumnDefinition) -> bool:
    """Words may go on in the next line, and figures do not, whether or not a type says so."""
    words = [word for line in lines for word in line.words if shares[word.number] >= 0.5]
    return column.type == "text" and not Phrase(tuple(words)).is_figure


def _rule_out_words(
    lines: Sequence[Line], columns: Sequence[ColumnDefinition], shares: Array
) -> Array:
    """Return the shares without the phrases that lack the digits which a column's type needs."""
    figures = [number for number, column in enumerate(columns) if column.type in _FIGURES]
    possible = shares.copy()
    for phrase in (phrase for line in lines for phrase in line.phrases) if figures else ():
        if not any(map(str.isdigit, phrase.text)):
            possible[np.ix_(figures, phrase.numbers)] = 0
    return possible


def _to_cell(
    text: str, phrases: Sequence[Phrase], column: ColumnDefinition, shares: Array
) -> Prediction:
    spans = spans_of(text, phrases)
    parsed = None
    if column.type != "text":
        spans = (whole_span(column.type, text, *_narrow(text, phrases[0], column, shares)),)
        parsed = parse_span(column.type, text, *spans[0]).value
    value = " ".join(text[start:end] for start, end in spans)
    confidence = float(shares[[number for phrase in phrases for number in phrase.numbers]].mean())
    return Prediction(value, confidence, spans[0], parsed, pieces=spans if spans[1:] else ())


def _narrow(text: str, cell: Phrase, column: ColumnDefinition, shares: Array) -> tuple[int, int]:
    """Return the likeliest run of a cell's words that is a value of the column's type."""
    words = cell.words[:_MOST_WORDS]
    runs = [words[first:end] for first, end in combinations(range(len(words) + 1), 2)]
    valid = [run for run in runs if is_candidate(column.type, text[run[0].start : run[-1].end])]
    best = max(valid or [words], key=lambda run: shares[Phrase(run).numbers].sum())
    return best[0].start, best[-1].end
