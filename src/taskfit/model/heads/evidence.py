"""Finding the passage that decided a label: the sentence that gives it most surely by itself."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from taskfit.arrays import Array
from taskfit.model.outputs.labels import LabelOutput
from taskfit.text.cleaning import Preprocessing
from taskfit.text.labels import Label, LabelSet
from taskfit.text.passages import Span, sentences
from taskfit.text.predictions import Prediction


def add_passages(
    texts: Sequence[str],
    predictions: Sequence[Prediction],
    probabilities: Array,
    *,
    output: LabelOutput,
    preprocessing: Preprocessing,
    by_absence: Collection[int],
    score: Callable[[Sequence[str]], Array],
) -> list[Prediction]:
    """Return the predictions with their `span`, or for several labels with `items` that have one.

    Args:
        texts: As they were given.
        predictions: One for each text.
        probabilities: The texts' own, [texts, classes].
        output: What was predicted.
        preprocessing: What the model is not shown cannot have decided.
        by_absence: The classes that a text gets for what it does not say. They have no passage.
        score: From texts to their probabilities.
    """
    numbers = {label: number for number, label in enumerate(output.labels)}
    given = [_list_classes(prediction, numbers) for prediction in predictions]
    candidates = [
        _read_sentences(text, preprocessing) if set(classes) - set(by_absence) else []
        for text, classes in zip(texts, given, strict=True)
    ]
    rivals = [
        text[start:end]
        for text, spans in zip(texts, candidates, strict=True)
        if len(spans) > 1
        for start, end in spans
    ]
    alone = score(rivals)
    explained = []
    done = 0
    for prediction, classes, spans, own in zip(
        predictions, given, candidates, probabilities, strict=True
    ):
        best: list[Span | None] = [next(iter(spans), None)] * len(classes)
        if len(spans) > 1:
            best = [spans[alone[done : done + len(spans), number].argmax()] for number in classes]
            done += len(spans)
        if output.multi_label:
            pairs = zip(classes, best, strict=True)
            items = tuple(Prediction(output.labels[n], float(own[n]), span) for n, span in pairs)
            explained.append(replace(prediction, items=items))
        else:
            explained.append(replace(prediction, span=next(iter(best), None)))
    return explained


def _list_classes(prediction: Prediction, numbers: dict[Label, int]) -> list[int]:
    value = prediction.value
    labels = value if isinstance(value, LabelSet) else [] if value is None else [value]
    return [numbers[label] for label in labels]


def _read_sentences(text: str, preprocessing: Preprocessing) -> list[Span]:
    """Return the sentences that are left of a text once it is cleaned."""
    spans = sentences(text)
    cleaned = preprocessing.apply(text)
    if cleaned == text:
        return spans
    read = "".join(cleaned.split())
    kept = [s for s in spans if "".join(preprocessing.apply(text[slice(*s)]).split()) in read]
    return kept or spans
