"""Reading sets of texts with spans: by field, by question, or as HYPTER's sub-tasks."""

import re
from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from taskfit.errors import TaskfitError, problems
from taskfit.model.heads.tagging.tokens import Span
from taskfit.text.fields import ABSENT
from taskfit.training.hypter.datasets import find_split_file, read_subtasks
from taskfit.training.jsonl import Native, read_rows
from taskfit.training.spans.pages import read_page_set
from taskfit.training.spans.sets import SpanField, SpanRow, SpanSet, word_field

_MARKERS = re.compile(r"^subject: .*? context: |\b(user|system): ")


class _FieldEntry(Native):
    description: str
    many: bool = False
    wordings: list[str] = []


class _FieldRow(Native):
    text: str
    spans: list[tuple[int, int, str]]


class _QuestionRow(Native):
    text: str
    questions: dict[str, list[Span]]


def read_span_set(data: Path, name: str) -> SpanSet:
    """Read the set `name` below `data`, in whichever of the four formats it is."""
    if (data / f"{name}.jsonl.gz").is_file():
        return read_page_set(data, name)
    if (data / name).is_dir():
        return _read_subtasks(data / name, name)
    if (data / f"{name}.fields.json").is_file():
        return _read_fields(data, name)
    return _read_questions(data / f"{name}.jsonl", name)


def _read_fields(data: Path, name: str) -> SpanSet:
    fields = {}
    for key, described in _read_field_entries(data / f"{name}.fields.json").items():
        descriptions = [described.description, *described.wordings]
        fields[key] = SpanField(word_field(key.replace("_", " "), descriptions), described.many)
    rows = []
    path = data / f"{name}.jsonl"
    for entry in read_rows(path, _FieldRow, "Give a text and its spans on each line."):
        row = SpanRow(entry.text, {key: [] for key in fields})
        for start, end, key in entry.spans:
            if key not in fields:
                raise TaskfitError(f"{path} has spans of {key!r}. Describe that field too.")
            row.spans[key].append((start, end))
        rows.append(row)
    return SpanSet(name, fields, rows)


def _read_field_entries(path: Path) -> dict[str, _FieldEntry]:
    try:
        return TypeAdapter(dict[str, _FieldEntry]).validate_json(path.read_bytes())
    except ValidationError as error:
        raise TaskfitError(
            f"{path} has mistakes: {problems(error)}. Give each field a description."
        ) from None


def _read_questions(path: Path, name: str) -> SpanSet:
    lists = set()
    rows = []
    for entry in read_rows(path, _QuestionRow, "Give a text and its questions on each line."):
        row = SpanRow(entry.text, entry.questions)
        for question, spans in entry.questions.items():
            if len({row.text[start:end] for start, end in spans}) > 1:
                lists.add(question)
        rows.append(row)
    fields = {}
    for row in rows:
        for question in row.spans:
            fields[question] = SpanField((question,), question in lists)
    return SpanSet(name, fields, rows)


def _read_subtasks(folder: Path, name: str) -> SpanSet:
    """Read the training split. An answer that is not a part of its input is left out."""
    fields = {}
    rows: dict[str, SpanRow] = {}
    for task in read_subtasks(find_split_file(folder, "train"), None).subtasks:
        fields[task.name] = _describe_subtask(task.name, [task.description, *task.paraphrases])
        for example in task.examples:
            # Users' texts have no such markers, so half of the rows lose theirs.
            is_plain = len(example.input) % 2 == 0
            text = _MARKERS.sub("", example.input) if is_plain else example.input
            spans = _find_answers(text, example.outputs)
            if spans is not None:
                rows.setdefault(text, SpanRow(text)).spans[task.name] = spans
    return SpanSet(name, fields, list(rows.values()))


def _describe_subtask(name: str, descriptions: list[str]) -> SpanField:
    """A sub-task that is named `GROUP.FIELD` is a field of that group; any other is a relation."""
    group, dot, field_name = name.partition(".")
    if dot and " " not in name:
        wordings = word_field(field_name.replace("_", " "), descriptions)
        return SpanField(wordings, many=False, group=group)
    description = descriptions[0]
    first_clause = re.split(r"[;(]|\. ", description)[0].strip()
    return SpanField((description, first_clause, f"value: {description}"), many=False)


def _find_answers(text: str, answers: Sequence[str]) -> list[Span] | None:
    """Return every mention of the first answer that the text has; None if it has none."""
    if list(answers) == [ABSENT]:
        return []
    for answer in answers:
        mentions = re.finditer(rf"(?<!\w){re.escape(answer)}(?!\w)", text, re.IGNORECASE)
        spans = [mention.span() for mention in mentions]
        if answer and spans:
            return spans
    return None
