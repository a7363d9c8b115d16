"""From the tagger's logits for a table's columns to its rows."""

from collections.abc import Mapping

from taskfit.arrays import Array, sigmoid
from taskfit.model.heads.tagging.shapes import INSIDE
from taskfit.model.heads.tagging.tokens import Tokens
from taskfit.model.rows.finding import find_table, score_words
from taskfit.model.rows.lines import read_lines
from taskfit.text.fields import ColumnDefinition
from taskfit.text.predictions import Prediction


def read_table(
    text: str,
    tokens: Tokens,
    logits: Array,
    columns: Mapping[str, ColumnDefinition],
    *,
    taught: bool = False,
) -> Prediction:
    """Return the rows. logits: [columns, tokens, OUTPUTS]. `taught`: whether any were labelled."""
    lines = read_lines(text)
    shares = score_words(lines, tokens.offsets, sigmoid(logits[..., INSIDE]))
    return find_table(text, lines, columns, shares, taught=taught)
