"""A task of the first release reads a PDF in the order in which the file stores its text."""

from dataclasses import replace

from taskfit.text.document import Document
from taskfit.text.predictions import Prediction
from taskfit.values.spelling import find_value


def in_stored_order(text: str) -> str:
    """Return the text as such a task was fitted on it."""
    return text.stored if isinstance(text, Document) and text.stored is not None else text


def move_spans(prediction: Prediction, read: str, given: str) -> Prediction:
    """Return the prediction with its spans in the text that was given, where it has their words."""
    if prediction.items is not None:
        items = tuple(move_spans(item, read, given) for item in prediction.items)
        return replace(prediction, items=items)
    if prediction.span is None:
        return prediction
    words = read[slice(*prediction.span)]
    earlier = sum(start < prediction.span[0] for start, _ in find_value(read, words))
    mentions = find_value(given, words)
    return replace(prediction, span=mentions[min(earlier, len(mentions) - 1)] if mentions else None)
