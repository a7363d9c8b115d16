"""A field with choices is a question: its description is asked of the whole text."""

from collections.abc import Mapping
from typing import Any

from taskfit.classify.fit import fit_classifier
from taskfit.classify.spec import ClassifierOptions
from taskfit.errors import TaskfitError, brief, listing, suggestion
from taskfit.extract.spec import ExtractorOptions
from taskfit.tasks.base import Task
from taskfit.tasks.options import check_options
from taskfit.text.fields import FieldDefinition, Values, list_values
from taskfit.text.names import label_key


def fit_choices(
    fields: Mapping[str, FieldDefinition],
    rows: Mapping[str, Values],
    options: ExtractorOptions,
    *,
    device: str | None,
) -> dict[str, Task[Any]]:
    """Return a classifier for each field that has choices. With `many`, it is multi-label."""
    questions: dict[str, Task[Any]] = {}
    for name, field in fields.items():
        if field.choices is None:
            continue
        texts = []
        answers: list[object] = []
        for text, values in rows.items():
            chosen = _match_choices(name, list_values(values.get(name)), field.choices)
            # One of the choices is always given, so n/a can teach only a field with many.
            if chosen or (field.many and name in values):
                texts.append(text)
                answers.append(chosen if field.many else chosen[0])
        # Like any field, a choice may stand in quoted or forwarded text.
        shared = options.model_dump(include={"steps", "control", "seed"}) | {"clean": False}
        question_options = check_options(
            ClassifierOptions, shared | {"question": field.description, "multi_label": field.many}
        )
        result = fit_classifier(
            texts, answers, question_options, declared=list(field.choices), device=device
        )
        questions[name] = result.task
    return questions


def _match_choices(name: str, values: list[str], choices: tuple[str, ...]) -> list[str]:
    """Return the choices that the values spell, whatever their letter case."""
    by_key = {label_key(choice): choice for choice in choices}
    for value in values:
        if label_key(value) not in by_key:
            raise TaskfitError(
                f"{brief(value)} is not a choice of the field {name!r}."
                f"{suggestion(value, choices)} Use one of {listing(choices)}."
            )
    return [by_key[label_key(value)] for value in values]
