"""From a user's labels and examples to the evidence for a task, in one canonical order."""

import logging
from collections import Counter
from typing import Any

from taskfit import limits
from taskfit.errors import TaskfitError, brief, listing, suggestion
from taskfit.generators.evidence import Evidence
from taskfit.tasks.inputs import as_descriptions, as_labels, as_texts
from taskfit.tasks.record import ClassRecord
from taskfit.tasks.wording import as_words, wordings

log = logging.getLogger(__name__)


def gather(declared: Any, X: Any, y: Any) -> tuple[list[ClassRecord], Evidence]:
    """Classes and examples are sorted, so that their given order cannot change the result."""
    if (X is None) != (y is None):
        raise TaskfitError(
            "fit needs texts and labels together, or neither. Use fit(texts, labels)."
        )
    texts, labels = ([], []) if X is None else (as_texts(X), as_labels(y))
    if len(texts) != len(labels):
        raise TaskfitError(
            f"There are {len(texts)} texts and {len(labels)} labels. Give one label for each text."
        )
    described = dict.fromkeys(labels, "") if declared is None else as_descriptions(declared)
    for position, label in enumerate(labels):
        if label not in described:
            raise TaskfitError(
                f"The label {brief(label)} at position {position} is not among the declared ones."
                f"{suggestion(label, described)} Correct it, or add it to labels."
            )
    _check_count(list(described))
    described = dict(sorted(described.items()))
    numbers = {label: number for number, label in enumerate(described)}
    if empty := sum(not text.strip() for text in texts):
        log.warning("Skipped %d of the examples, whose text is empty.", empty)
    # A repeated example would vouch for itself when it is left out.
    pairs = zip(labels, map(str.strip, texts), strict=True)
    examples = sorted({(numbers[label], text) for label, text in pairs if text})
    counts = Counter(target for target, _ in examples)
    names = wordings(described)
    if blind := [label for label, n in numbers.items() if names[n] is None and not counts[n]]:
        log.warning("Nothing says what %s means. Add a description or examples.", listing(blind))
        for label in blind:
            names[numbers[label]] = as_words(label)
    classes = [
        ClassRecord(label=label, description=text, examples=counts[numbers[label]])
        for label, text in described.items()
    ]
    return classes, Evidence(names, [text for _, text in examples], [t for t, _ in examples])


def _check_count(labels: list[Any]) -> None:
    if not labels:
        raise TaskfitError(
            "There is nothing to fit. Give labelled examples, or name the labels: labels=[...] in "
            "Python, --label or --labels on the command line."
        )
    if len(labels) == 1:
        raise TaskfitError(
            f"There is only one class, {brief(labels[0])}, and a classifier needs two or more. For "
            f"a yes/no task, add the opposite label, such as {brief(f'not {labels[0]}')}, with "
            "examples or a description of the texts that it takes."
        )
    limits.check_classes(len(labels), "Check that the labels are not texts or ids, or group them.")
