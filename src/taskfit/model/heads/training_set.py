"""From a user's labels and examples to the evidence for a task, in one canonical order."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from taskfit import limits
from taskfit.errors import TaskfitError, brief, listing, suggestion
from taskfit.generators.evidence import Evidence
from taskfit.model.declare import order_scale
from taskfit.model.outputs.base import Example
from taskfit.model.outputs.labels import ClassRecord, LabelOutput
from taskfit.model.validation import as_labels
from taskfit.text.cleaning import Preprocessing, has_emoji, name_emoji
from taskfit.text.labels import SEPARATORS, Label, as_words, wordings

log = logging.getLogger(__name__)

_Example = tuple[tuple[int, ...], str]
"""The numbers of a text's classes, and the text."""


@dataclass(frozen=True)
class TrainingSet:
    """A classifier's checked examples.

    Attributes:
        output: With its classes counted, and sorted or, on a scale, from low to high.
        evidence: What the model reads. In a multi-label task it has one more class, the last, of
            the texts that have no label.
        preprocessing: What was done to the examples, and so must be done to new texts.
    """

    output: LabelOutput
    evidence: Evidence
    preprocessing: Preprocessing


def build_training_set(output: LabelOutput, given: Sequence[Example]) -> TrainingSet:
    """Check the examples and the declared labels, and return them as a training set.

    Classes and examples are sorted, so that their given order cannot change the result.
    """
    texts, label_sets = [], []
    for text, answers in given:
        labels = output.read_answer(answers[output.name]) if output.name in answers else None
        if labels is not None:
            texts.append(text)
            label_sets.append(labels)
    descriptions = _describe_classes(output, label_sets)
    _check_class_count(list(descriptions), output)
    order = order_scale(descriptions, output.declared) if output.ordered else sorted(descriptions)
    descriptions = {label: descriptions[label] for label in order}
    preprocessing = Preprocessing(
        clean=output.clean,
        parses_html=output.clean,
        keeps_content=output.clean,
        names_emoji=any(map(has_emoji, [*texts, *descriptions.values()])),
    )

    numbers = {label: number for number, label in enumerate(descriptions)}
    no_label = len(numbers)
    examples: list[_Example] = []
    for text, label_set in zip(texts, label_sets, strict=True):
        targets = tuple(numbers[label] for label in label_set) or (no_label,)
        examples.append((targets, preprocessing.apply(text).strip()))
    examples = _deduplicate(_drop_empty(examples), merge_labels=output.multi_label)

    counts: Counter[int] = Counter()
    for targets, _ in examples:
        counts.update(targets)
    classes = []
    for label, description in descriptions.items():
        count = counts[numbers[label]]
        classes.append(ClassRecord(label=label, description=description, examples=count))

    with_examples = {entry.label for entry in classes if entry.examples}
    # Beside a question, labels such as yes or 1 need no explaining.
    explained = descriptions.keys() if output.asks_question else with_examples
    names = _name_classes(descriptions, output.other, explained)
    evidence = Evidence(
        names=[*names, None] if output.multi_label else names,
        texts=[text for _, text in examples],
        targets=[min(targets, key=counts.__getitem__) for targets, _ in examples],
        label_sets=[targets for targets, _ in examples] if output.multi_label else None,
    )
    written = "".join(map(str, descriptions))
    separator = output.separator or next((s for s in SEPARATORS if s not in written), "\n")
    output = output.model_copy(update={"classes": classes, "separator": separator})
    return TrainingSet(output, evidence, preprocessing)


def _describe_classes(
    output: LabelOutput, label_sets: Sequence[Sequence[Label]]
) -> dict[Label, str]:
    """Return each class's description."""
    descriptions = {entry.label: entry.description for entry in output.classes}
    if not output.declared:
        descriptions = {label: "" for label_set in label_sets for label in label_set}
    if output.other is not None:
        _check_other(output.other, descriptions)
        descriptions.setdefault(output.other, "")
    for position, label_set in enumerate(label_sets):
        for label in label_set:
            if label not in descriptions:
                raise _undeclared_label_error(label, position, descriptions)
    for label in descriptions:
        limits.check_label(label)
    return descriptions


def _undeclared_label_error(
    label: Label, position: int, declared: Collection[Label]
) -> TaskfitError:
    message = f"The label {brief(label)} at position {position} is not among the declared ones."
    if type(label) is int and all(isinstance(name, str) for name in declared):
        return TaskfitError(
            f"{message} If scikit-learn has numbered the labels, as cross_val_predict and "
            "ensembles do, declare them by number, in sorted order: labels={0: 'billing', ...}."
        )
    return TaskfitError(f"{message}{suggestion(label, declared)} Correct it, or add it to labels.")


def _check_other(other: Label, labels: Collection[Label]) -> None:
    as_labels([other], "option other")
    first = next(iter(labels), other)
    if type(other) is not type(first):
        raise TaskfitError(f"other is {brief(other)}. Give it the type of the label {first!r}.")


def _check_class_count(labels: list[Label], output: LabelOutput) -> None:
    if labels in ([], [output.other]):
        raise TaskfitError(
            "There is nothing to fit. Give labelled examples, or name the labels: labels=[...] in "
            "Python, --label or --labels on the command line."
        )
    if len(labels) == 1 and output.ordered:
        raise TaskfitError(
            f"An ordered scale needs two or more labels, and there is only {brief(labels[0])}. "
            "List them all, from low to high."
        )
    if len(labels) == 1 and not output.multi_label:
        opposite = brief(f"not {labels[0]}")
        raise TaskfitError(
            f"There is only one class, {brief(labels[0])}, and a classifier needs two or more. For "
            f"a yes/no task, name the label for all other texts: other={opposite} in Python, "
            f"--other {opposite} on the command line."
        )
    limits.check_classes(len(labels), "Check that the labels are not texts or ids, or group them.")


def _drop_empty(examples: Sequence[_Example]) -> list[_Example]:
    with_text = [(targets, text) for targets, text in examples if text]
    if len(with_text) < len(examples):
        skipped = len(examples) - len(with_text)
        log.warning("Skipped %d of the examples, whose text is empty.", skipped)
    return with_text


def _deduplicate(examples: Sequence[_Example], *, merge_labels: bool) -> list[_Example]:
    """Return each example once, sorted: a repeated one would vouch for itself when left out."""
    if not merge_labels:
        return sorted(set(examples))
    targets_by_text: dict[str, set[int]] = defaultdict(set)
    for targets, text in examples:
        targets_by_text[text].update(targets)
    return sorted((tuple(sorted(targets)), text) for text, targets in targets_by_text.items())


def _name_classes(
    descriptions: Mapping[Label, str], other: Label | None, explained: Collection[Label]
) -> list[str | None]:
    """Return the text that the model reads for each class, or None.

    `other` has none: its name would pull the texts that speak of other things.
    """
    described = {label: name_emoji(text) for label, text in descriptions.items() if label != other}
    names = dict(zip(described, wordings(described), strict=True))
    unexplained = []
    for label, name in names.items():
        if name is None and label not in explained:
            unexplained.append(label)
            names[label] = as_words(label)
    if unexplained:
        log.warning(
            "Nothing says what %s means. Add a description or examples.", listing(unexplained)
        )
    return [names.get(label) for label in descriptions]
