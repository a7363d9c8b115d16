"""From the labels and examples that a user gives to the output and the examples of a fit."""

from collections.abc import Collection, Sequence, Set
from typing import Any

from taskfit.errors import TaskfitError, listing
from taskfit.model.outputs.base import Example
from taskfit.model.outputs.labels import ClassRecord, LabelOutput
from taskfit.model.validation import as_descriptions, as_label_sets, as_labels, as_texts
from taskfit.text.labels import Label, as_numbers
from taskfit.text.names import RESULTS

_YES_NO = ("no", "yes")


def declare_labels(labels: Any, examples: Sequence[Example] = (), **options: object) -> LabelOutput:
    """Return a classifier's output.

    Args:
        labels: The labels, a mapping from each to its description, or None for the examples' own.
            A question has no and yes, unless its examples have others.
        examples: What `labelled_examples` gave.
        options: The other keys of the output.
    """
    output = LabelOutput.checked(**options)
    if labels is None and output.question and not (output.multi_label or output.ordered):
        given = {label for _, answers in examples for label in answers[output.name]}
        labels = _YES_NO if given <= {*_YES_NO, output.other} else None
    descriptions = {} if labels is None else as_descriptions(labels)
    if output.ordered and isinstance(labels, Set):
        order_scale(descriptions, is_in_order=False)
    classes = [ClassRecord(label=label, description=text) for label, text in descriptions.items()]
    return output.model_copy(update={"classes": classes, "declared": labels is not None})


def labelled_examples(texts: Any, labels: Any, *, multi_label: object) -> list[Example]:
    """Return a classifier's checked examples, each with a list of labels."""
    if (texts is None) != (labels is None):
        raise TaskfitError(
            "fit needs texts and labels together, or neither. Use fit(texts, labels)."
        )
    if texts is None:
        return []
    texts = as_texts(texts)
    label_sets = as_label_sets(labels) if multi_label else [[label] for label in as_labels(labels)]
    if len(texts) != len(label_sets):
        raise TaskfitError(
            f"There are {len(texts)} texts and {len(label_sets)} labels. Give one label for each "
            "text."
        )
    return [(text, {RESULTS[0]: labels}) for text, labels in zip(texts, label_sets, strict=True)]


def order_scale(labels: Collection[Label], is_in_order: bool) -> list[Label]:
    """Return a scale's labels from low to high: numbers by size, and words as they are given."""
    numbers = as_numbers(labels)
    if numbers is not None:
        return [label for _, label in sorted(zip(numbers, labels, strict=True))]
    if not is_in_order:
        raise TaskfitError(
            f"Nothing says in which order {listing(sorted(labels))} go. List them from low to "
            "high: labels=[...] in Python, --label for each on the command line."
        )
    return list(labels)
