"""A question's default answers, and the words in which the generator reads them."""

from collections.abc import Sequence
from typing import Any

from taskfit.classify.spec import ClassRecord, LabellingOptions
from taskfit.generators.question_schema import Question
from taskfit.tasks.validation import as_labels
from taskfit.text.labels import as_words

NONE_OF_THESE = "none of these"

_YES_NO = ("no", "yes")
_YES_NO_SPELLINGS = [_YES_NO, ("n", "y"), ("0", "1"), ("0.0", "1.0"), ("false", "true")]


def default_labels(labels: Any, options: LabellingOptions) -> list[str] | None:
    """Return no and yes for a question without declared labels, unless the examples have others.

    Args:
        labels: The examples' labels, or None.
        options: The checked options.
    """
    if options.multi_label or options.ordered:
        return None
    given = set() if labels is None else set(as_labels(labels))
    return list(_YES_NO) if given <= {*_YES_NO, options.other} else None


def word_question(classes: Sequence[ClassRecord], options: LabellingOptions) -> Question:
    """Return the question and its answers as the generator reads them.

    A multi-label task gets one more answer, the last, against which each label is weighed.

    >>> classes = [ClassRecord(label=label, description="", examples=0) for label in (False, True)]
    >>> word_question(classes, LabellingOptions(question="Is it paid?")).answers
    ('no', 'yes')
    """
    names = [as_words(entry.label) for entry in classes]
    if not options.ordered and not options.multi_label:
        names = _spell_yes_no(names)
    answers = []
    for entry, name in zip(classes, names, strict=True):
        if entry.label == options.other and name not in _YES_NO:
            answers.append(NONE_OF_THESE)
        elif entry.description:
            answers.append(f"{name}: {entry.description}")
        else:
            answers.append(name)
    if options.multi_label:
        answers.append(NONE_OF_THESE)
    text = options.question or f"Is it {', '.join(names[:-1])} or {names[-1]}?"
    return Question(text, tuple(answers), options.ordered)


def _spell_yes_no(names: list[str]) -> list[str]:
    """Return no and yes for a pair such as N and Y, or 0 and 1; any other names as they are."""
    folded = [name.casefold() for name in names]
    for spelling in _YES_NO_SPELLINGS:
        if sorted(folded) == list(spelling):
            return [_YES_NO[spelling.index(name)] for name in folded]
    return names
