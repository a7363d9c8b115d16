"""The words in which a generator reads a question and its answers."""

from taskfit.generators.question_schema import Question
from taskfit.model.outputs.labels import LabelOutput
from taskfit.text.labels import as_words

NONE_OF_THESE = "none of these"
ABSENCES = ("no", NONE_OF_THESE, "not mentioned", "not stated")
OTHER_QUESTIONS = (
    "Does the writer mention a relative?",
    "How does the writer feel about the weather?",
    "Is this about a password?",
    "How does the writer feel about the parking?",
    "Does the text name a colour?",
    "Is the message about a sport?",
)
"""The shuffled control asks one of these."""

_YES_NO = ("no", "yes")
_YES_NO_SPELLINGS = [_YES_NO, ("n", "y"), ("0", "1"), ("0.0", "1.0"), ("false", "true")]


def word_question(output: LabelOutput) -> Question:
    """Return the question and its answers as the generator reads them.

    A multi-label task gets one more answer, the last, against which each label is weighed.

    >>> from taskfit.model.declare import declare_labels
    >>> word_question(declare_labels([False, True], question="Is it paid?")).answers
    ('no', 'yes')
    """
    names = [as_words(entry.label) for entry in output.classes]
    if not output.ordered and not output.multi_label:
        names = _spell_yes_no(names)
    answers = []
    for entry, name in zip(output.classes, names, strict=True):
        if entry.label == output.other and name not in _YES_NO:
            answers.append(NONE_OF_THESE)
        elif entry.description:
            answers.append(f"{name}: {entry.description}")
        else:
            answers.append(name)
    if output.multi_label:
        answers.append(NONE_OF_THESE)
    text = output.question or f"Is it {', '.join(names[:-1])} or {names[-1]}?"
    return Question(text, tuple(answers), output.ordered)


def _spell_yes_no(names: list[str]) -> list[str]:
    """Return no and yes for a pair such as N and Y, or 0 and 1; any other names as they are."""
    folded = [name.casefold() for name in names]
    for spelling in _YES_NO_SPELLINGS:
        if sorted(folded) == list(spelling):
            return [_YES_NO[spelling.index(name)] for name in folded]
    return names
