"""The feeling toward each theme that a text has: a further question, asked where it applies."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from taskfit.model.heads.base import Head, Rows
from taskfit.text.labels import LabelSet
from taskfit.text.predictions import Prediction

_NAMES = {"neutral": "none"}


def add_feelings(texts: Sequence[str], rows: Rows, heads: Mapping[Any, Head[Any, Any]]) -> Rows:
    """Return a classifier's rows with an item for each theme, whose `parsed` is its feeling.

    `heads` has the head that asks for it, by theme.
    """
    found = [row[0].value if isinstance(row[0].value, LabelSet) else () for row in rows]
    feelings = {}
    for theme, head in heads.items():
        asked = [text for text, themes in zip(texts, found, strict=True) if theme in themes]
        for text, (answer,) in zip(asked, head.predict(asked), strict=True):
            feelings[text, theme] = _NAMES.get(str(answer.value), str(answer.value))
    felt = []
    for text, themes, (prediction,) in zip(texts, found, rows, strict=True):
        items = prediction.items or [Prediction(theme, prediction.confidence) for theme in themes]
        items = [replace(item, parsed=feelings[text, item.value]) for item in items]
        felt.append([replace(prediction, items=tuple(items))])
    return felt
