"""From a user's labels and examples to the evidence for a task, in one canonical order."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import unescape
from typing import Any

from taskfit import limits
from taskfit.errors import TaskfitError, brief, listing, suggestion
from taskfit.generators.evidence import Evidence
from taskfit.tasks.schema import ClassRecord
from taskfit.tasks.validation import as_descriptions, as_label_sets, as_labels, as_texts
from taskfit.text.cleaning import cleaned
from taskfit.text.labels import Label, as_words, wordings

log = logging.getLogger(__name__)

_NOISE_SAMPLE, _NOISY_SHARE = 200, 0.1


@dataclass(frozen=True)
class TrainingSet:
    """In a multi-label task the evidence has one more class, of the texts that have no label.

    `texts`: the examples as they were given.
    """

    classes: list[ClassRecord]
    evidence: Evidence
    texts: list[str]
    other: Label | None


def gather(
    declared: Any,
    X: Any,
    y: Any,
    *,
    other: Any = None,
    multi_label: bool = False,
    clean: bool = False,
) -> TrainingSet:
    """Classes and examples are sorted, so that their given order cannot change the result."""
    texts, sets = _pairs(X, y, multi_label)
    if other is not None:
        if multi_label:
            raise TaskfitError("In a multi-label task, no label means 'other'. Leave other out.")
        (other,) = as_labels([other], "option other")
    described = _described(declared, sets, other)
    _check_count(list(described), multi_label, other)
    numbers = {label: number for number, label in enumerate(described)}
    if not clean:
        _suggest_cleaning(texts)
    numbered = [[numbers[label] for label in own] or [len(numbers)] for own in sets]
    examples = _examples(texts, numbered, cleaned if clean else str.strip, multi_label)
    counts = Counter(target for own, _ in examples for target in own)
    names = _names(described, other, {label for label, n in numbers.items() if counts[n]})
    classes = [
        ClassRecord(label=label, description=text, examples=counts[numbers[label]])
        for label, text in described.items()
    ]
    evidence = Evidence(
        [*names, None] if multi_label else names,
        [text for _, text in examples],
        [min(own, key=counts.__getitem__) for own, _ in examples],
        [own for own, _ in examples] if multi_label else None,
    )
    return TrainingSet(classes, evidence, texts, other)


def _pairs(X: Any, y: Any, multi_label: bool) -> tuple[list[str], list[list[Label]]]:
    if (X is None) != (y is None):
        raise TaskfitError(
            "fit needs texts and labels together, or neither. Use fit(texts, labels)."
        )
    if X is None:
        return [], []
    texts = as_texts(X)
    sets = as_label_sets(y) if multi_label else [[label] for label in as_labels(y)]
    if len(texts) != len(sets):
        raise TaskfitError(
            f"There are {len(texts)} texts and {len(sets)} labels. Give one label for each text."
        )
    return texts, sets


def _described(declared: Any, sets: list[list[Label]], other: Label | None) -> dict[Label, str]:
    """Each class's description, sorted by label."""
    found = {label: "" for own in sets for label in own}
    described = found if declared is None else as_descriptions(declared)
    if other is not None:
        if described and type(other) is not type(first := next(iter(described))):
            raise TaskfitError(f"other is {brief(other)}. Give it the type of the label {first!r}.")
        described = {other: ""} | described
    for position, own in enumerate(sets):
        for label in (label for label in own if label not in described):
            raise TaskfitError(
                f"The label {brief(label)} at position {position} is not among the declared ones."
                f"{suggestion(label, described)} Correct it, or add it to labels."
            )
    return dict(sorted(described.items()))


def _examples(
    texts: Sequence[str], sets: Sequence[list[int]], read: Callable[[str], str], merge: bool
) -> list[tuple[tuple[int, ...], str]]:
    """Each once: a repeated example would vouch for itself when it is left out."""
    pairs = [(own, read(text).strip()) for own, text in zip(sets, texts, strict=True)]
    if empty := sum(not text for _, text in pairs):
        log.warning("Skipped %d of the examples, whose text is empty.", empty)
    if not merge:
        return sorted({(tuple(own), text) for own, text in pairs if text})
    by_text: dict[str, set[int]] = defaultdict(set)
    for own, text in pairs:
        by_text[text].update(own)
    return sorted((tuple(sorted(own)), text) for text, own in by_text.items() if text)


def _names(described: dict[Label, str], other: Label | None, shown: set[Label]) -> list[str | None]:
    """`other` has none: its name would pull the texts that speak of other things."""
    real = {label: text for label, text in described.items() if label != other}
    names = dict(zip(real, wordings(real), strict=True))
    if blind := [label for label in real if names[label] is None and label not in shown]:
        log.warning("Nothing says what %s means. Add a description or examples.", listing(blind))
        names |= {label: as_words(label) for label in blind}
    return [names.get(label) for label in described]


def _suggest_cleaning(texts: Sequence[str]) -> None:
    sample = texts[:: len(texts) // _NOISE_SAMPLE + 1]
    noisy = sum(cleaned(text).split() != unescape(text).split() for text in sample)
    if noisy > _NOISY_SHARE * len(sample):
        log.warning(
            "%d%% of the examples have HTML, a signature or a quoted reply. To keep those from "
            "the model, add --clean, or clean=True in Python.",
            100 * noisy / len(sample),
        )


def _check_count(labels: list[Label], multi_label: bool, other: Label | None) -> None:
    if labels in ([], [other]):
        raise TaskfitError(
            "There is nothing to fit. Give labelled examples, or name the labels: labels=[...] in "
            "Python, --label or --labels on the command line."
        )
    if len(labels) == 1 and not multi_label:
        opposite = brief(f"not {labels[0]}")
        raise TaskfitError(
            f"There is only one class, {brief(labels[0])}, and a classifier needs two or more. For "
            f"a yes/no task, name the label for all other texts: other={opposite} in Python, "
            f"--other {opposite} on the command line."
        )
    limits.check_classes(len(labels), "Check that the labels are not texts or ids, or group them.")
